"""Fit PCA and MbF-PCA on Adult, print held-out figures, and draw both: python tools/demo.py [PICTURE]"""

import sys
import warnings

from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from mbfpca import MbFPCA, audit, datasets, mmd2
from mbfpca.reports import plot_groups

warnings.filterwarnings("ignore", ".* rows repeat another")  # each row of Adult is its own person

split = datasets.load_split("adult", all_rows=True, keep_protected=False)
sex = split.group_test.map({0: "women", 1: "men"}).to_numpy()
print(f"Adult, sex protected: {len(split.X_train):,} rows to fit, {len(sex):,} held out.")
print("The first run also compiles the kernel.")
ours = MbFPCA(2, verbose=True).fit(split.X_train, sensitive_features=split.group_train)

figure = Figure(figsize=(8, 3.2), layout="constrained")
models = {"PCA": PCA(2).fit(split.X_train), "MbF-PCA": ours}
for ax, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
    Z = model.transform(split.X_test)
    kept = Z.var(axis=0).sum() / split.X_test.var(ddof=0).sum()
    distance = mmd2(Z[sex == "women"], Z[sex == "men"], ours.bandwidth_)
    known = model.transform(split.X_train), split.group_train.map({0: "women", 1: "men"})
    leakage = audit(Z, sex, train=known, permutations=39).leakage
    print(
        f"{name:8} variance kept {kept:.1%}   MMD² {distance:.4f}   sex recovered at AUC {leakage:.2f}"
    )
    plot_groups(Z, sex, ax=ax).set_title(name)

picture = sys.argv[1] if sys.argv[1:] else "demo.png"
figure.savefig(picture, dpi=100)
print("Wrote", picture)
