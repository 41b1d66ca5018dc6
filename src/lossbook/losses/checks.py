"""What the losses ask of their input."""


def check_boundary(t: float) -> None:
    if not 0 < t < 1:
        raise ValueError(f"t must be strictly between 0 and 1, not {t}")
