"""Write a small synthetic citation graph, papers.csv and citations.csv, into the working folder.

python examples/make_papers.py

Each paper has one of three subjects. Its own features hint at the subject only weakly, and it
mostly cites papers on the same subject, so a model gains from reading the neighbours.
"""

import csv
import random
from pathlib import Path

SUBJECTS = ["biology", "history", "physics"]
SPLITS = ["train", "train", "train", "valid", "test"]
PAPERS, FEATURES, CITATIONS_EACH = 1500, 6, 5


def write_csv(name, header, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main():
    # Only random(), whose sequence is the same in every version of Python.
    draw = random.Random(0).random
    subjects = [int(draw() * len(SUBJECTS)) for _ in range(PAPERS)]
    papers, citations = [], []
    for paper, subject in enumerate(subjects):
        hints = [0.2 if column % len(SUBJECTS) == subject else 0 for column in range(FEATURES)]
        features = [f"{hint + draw():.2f}" for hint in hints]
        papers.append([f"p{paper}", SUBJECTS[subject], SPLITS[paper % len(SPLITS)], *features])
        same_subject = [other for other in range(PAPERS) if subjects[other] == subject]
        for _ in range(CITATIONS_EACH):
            candidates = same_subject if draw() < 0.8 else range(PAPERS)
            citations.append([f"p{paper}", f"p{candidates[int(draw() * len(candidates))]}"])
    write_csv("papers.csv", ["id", "label", "split", *(f"f{i}" for i in range(FEATURES))], papers)
    write_csv("citations.csv", ["source", "target"], citations)


if __name__ == "__main__":
    main()
