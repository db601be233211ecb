"""One configuration of the trees."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BoostingCandidate:
    """The search's horizon and seed, and one value of each setting of `Boosting`."""

    horizon: int
    seed: int
    trees: int | None
    leaves: int | None
    learning_rate: float
    min_leaf: int
    feature_fraction: float
    max_depth: int
    bagging_fraction: float
    lambda_l1: float
    lambda_l2: float

    family = "boosting"
    is_partly_trained = False

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        return {
            name: value for name, value in vars(self).items() if name not in ("horizon", "seed")
        }

    @property
    def group(self) -> tuple[str, int, int]:
        """The key of the candidates that train on the same examples."""
        return self.family, self.horizon, self.seed
