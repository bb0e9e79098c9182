from fstrack.cli import main

main()
