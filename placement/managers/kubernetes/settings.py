"""What the operator chose."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    apply: bool = False
    evict: bool = False
    levels: list[str] = field(default_factory=list)
    time_limit_s: float = 1.0
    hand_back_after_s: float = 300.0
