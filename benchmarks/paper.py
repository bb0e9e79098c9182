"""Default 100-trial studies on the five tables of Qin et al., beside the paper's best errors."""

import numpy as np
from common import load_table, make_parser, print_header, print_row, run_study

PUBLISHED = {"iris": 0.0267, "wine": 0.0167, "glass": 0.2070, "whitewine": 0.2590, "waveform": 0.1324}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print_header("table", "paper", "best error, median", "k, median", "expected error, median", "best error by seed")
    for name, published in PUBLISHED.items():
        X, y = load_table(arguments.data, f"paper/{name}.csv")
        answers = [run_study(X, y, groups="none", random_state=seed).answer_ for seed in range(arguments.seeds)]
        error, k, expected = np.median(
            [(answer.best.value, answer.best.k, answer.expected.value) for answer in answers], axis=0
        )
        by_seed = ", ".join(f"{answer.best.value:.4f}" for answer in answers)
        print_row(name, f"{published:.4f}", f"{error:.4f}", int(k), f"{expected:.4f}", by_seed)


if __name__ == "__main__":
    main()
