"""scikit-learn's figures for each list of true and predicted labels on standard input, under JSON pointers."""

import json
import math
import sys
import warnings
from statistics import mean

from sklearn import metrics  # type: ignore[import-not-found, import-untyped, unused-ignore]


def figures(pairs: list[list[str]]) -> dict[str, object]:
    truth, said = zip(*pairs, strict=True)
    f1, kappa = sorted(metrics.f1_score(truth, said, average=None)), metrics.cohen_kappa_score(truth, said)
    found: dict[str, object] = {
        "/confusion": metrics.confusion_matrix(truth, said).tolist(),
        "/kappa": None if math.isnan(kappa) else kappa,
        "/top_3_f1": mean(f1[-3:]),
        "/bottom_3_f1": mean(f1[:3]),
    }
    for average in ("macro", "weighted"):
        rates = metrics.precision_recall_fscore_support(truth, said, average=average)[:3]
        found |= {f"/{average}/{name}": rate for name, rate in zip(("precision", "recall", "f1"), rates, strict=True)}
    return found


if __name__ == "__main__":
    # It warns of each rate of nothing.
    warnings.simplefilter("ignore")
    json.dump([figures(pairs) for pairs in json.load(sys.stdin)], sys.stdout)
