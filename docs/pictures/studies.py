"""Draw studies.png from the first example of studies.md."""

import tomllib
from pathlib import Path

import pilus

HERE = Path(__file__).parent
text = (HERE.parent / "studies.md").read_text().split("```toml\n")[1].split("```")[0]
figure = pilus.studies.compare(**tomllib.loads(text)).plot(kind="convergence")
figure.set_size_inches(7, 3.2)
figure.savefig(HERE / "studies.png", dpi=100)
