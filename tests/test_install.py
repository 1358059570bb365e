"Installed outside the checkout and without extras, the README's example and the command line run."

import os
import re
import subprocess
import sys
from configparser import ConfigParser
from importlib.metadata import distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# With the first, the checkout could stand in for what was installed. With the second, each run
# would compile every library again.
UNSET = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")


@pytest.mark.slow
def test_from_the_wheel_the_source_distribution_and_git(tmp_path, people):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}

    def run(*command, statuses=(0,)):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode in statuses, done.stdout + done.stderr
        return done.stdout

    parser = ConfigParser()
    parser.read(ROOT / "settings.ini", encoding="utf-8")
    settings = parser["DEFAULT"]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", readme, re.S)[1]
    people.to_csv(tmp_path / "people.csv", index=False)
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)  # by way of the source archive
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"
    command = tmp_path / "env/bin/mbfpca"
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "--python", python]

    def install(source):
        "The names of the files that it brings."
        run(*pip, "install", "--no-compile", source)
        installed = {each.name: each for each in distributions(path=[str(site)])}
        assert not re.search("nbdev|cvxpy|dask", " ".join(installed))
        assert installed["mbfpca"].version == settings["version"]
        return {file for file in installed["mbfpca"].files if file.parts[0] == "mbfpca"}

    from_the_wheel = install(*tmp_path.glob("*.whl"))
    assert "AUC" in run(python, "-c", example)
    # The status is the verdict, and 400 rows may be too few for one.
    run(command, "fit", "people.csv", "--sensitive", "sex", "-o", "out", statuses=(0, 3))
    run(command, "transform", "out/model.json", "people.csv", "-o", "z.csv")
    assert (tmp_path / "z.csv").read_text() == (tmp_path / "out/representation.csv").read_text()

    for source in (*tmp_path.glob("*.tar.gz"), f"git+{ROOT.as_uri()}"):
        run(*pip, "uninstall", "--yes", "mbfpca")
        assert install(source) == from_the_wheel != set()
    run(command, "transform", "out/model.json", "people.csv", "-o", "again.csv")
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "z.csv").read_text()
