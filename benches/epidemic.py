"""An epidemic in age groups and regions with one vaccine supply, for the planner that needs no grid."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inputs import Floats, kept

DAYS = 7  # in a step
BEDS, DOSES, UPTAKE = 0.0003, 0.003, 0.05

MODEL = f"""
name = "Epidemic"
states = ["S", "E", "I", "H", "R"]
actions = ["wait", "vaccinate"]
duration = {DAYS}
cost = "1000 * deaths + 0.02 * closure[region]^2 + 100 * sum(r in region, max(H[r] - {BEDS} * weight[r], 0))"
final_cost = "1000 * fatality[age] * (is(E) + is(I))"
start.S = "(0.9 - 2 * seed[region]) * cell"
start.E = "seed[region] * cell"
start.I = "seed[region] * cell"
start.R = "0.1 * cell"
definitions.cell = "size[age] * weight[region]"
definitions.force = '''0.027 * shock * density[region] * sum(b in age,
    (home[age, b] + (1 - closure[region]) * away[age, b])
    * (0.95 * I[b, region] / weight[region] + 0.05 * I[b]) / size[b])'''
outcomes.deaths = "is(I) * fatality[age] / 5"
levers.closure = {{ by = "region", min = 0, max = 1 }}
policy = {{ S.vaccinate.max = {UPTAKE}, E = ["wait"], I = ["wait"], H = ["wait"], R = ["wait"] }}
limits.clinics = "vaccinate <= {DOSES}"
transition = [
    {{ from = "S", to = "E", probability = "1 - exp(-force)" }},
    {{ from = "S", to = "R", probability = "is(vaccinate) * 0.9 * exp(-force)" }},
    {{ from = "E", to = "I", probability = "1 / 3" }},
    {{ from = "I", to = "H", probability = "hospital[age] / 5" }},
    {{ from = "I", to = "R", probability = "(1 - hospital[age]) / 5" }},
    {{ from = "H", to = "R", probability = 0.1 }},
]
"""


@dataclass(frozen=True)
class Epidemic:
    """Made-up figures: people mostly meet their own age, and the old fall ill more gravely."""

    ages: int
    regions: int = 1
    weeks: int = 24
    certain: bool = False  # the shock is held at 1

    def states(self) -> int:
        return 5 * self.ages * self.regions

    def shock(self) -> tuple[list[float], list[float]]:
        return ([1.0], [1.0]) if self.certain else ([0.75, 1, 1.4], [0.25, 0.6, 0.15])

    def parameters(self) -> dict[str, Floats]:
        age, place = (np.arange(self.ages) + 0.5) / self.ages, np.arange(self.regions)
        size, weight = 1.2 - age**3, 1 / (place + 3)
        size, gap = size / size.sum(), np.abs(age[:, None] - age)
        active = np.exp(-(((age - 0.3) / 0.45) ** 2))
        return {
            "size": size,
            "hospital": 0.001 * np.exp(5 * age),
            "fatality": 0.00003 * np.exp(7.5 * age),
            "home": (2 + 4 * np.exp(-8 * gap) + 3 * np.exp(-10 * np.abs(gap - 0.35))) * size,
            "away": np.outer(active, active) * (10 + 22 * np.exp(-6 * gap)) * size,
            "weight": weight / weight.sum(),
            "density": 1 + 0.25 * np.sin(2.4 * place),
            "seed": 0.0025 * np.exp(2 * np.cos(1.7 * place) - 1.5),
        }

    def flops(self) -> int:
        """The additions and multiplications on one path, with the contacts as two matrix products."""
        return self.weeks * DAYS * self.ages * self.regions * (4 * self.ages + 30)

    def path(self) -> Path:
        values, law = self.shock()
        lines = [MODEL, f"horizon = {self.weeks}", f"shock = {{ values = {values}, law = {law} }}"]
        for group, count in (("age", self.ages), ("region", self.regions)):
            lines.append(f"groups.{group} = {json.dumps([f'{group}{at}' for at in range(count)])}")
        for name, array in self.parameters().items():
            by = ["region" if name in ("weight", "density", "seed") else "age"] * array.ndim
            lines.append(f"parameters.{name} = {{ by = {json.dumps(by)}, values = {array.tolist()} }}")
        text = "\n".join(lines)
        return kept(text, ".toml", lambda path: path.write_text(text))
