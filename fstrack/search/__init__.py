"""The search: its plan, its samplers, and the loop that runs trials. It knows nothing about storage."""
