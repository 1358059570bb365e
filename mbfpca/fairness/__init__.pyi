from ._gaps import fairness_gaps as fairness_gaps
