"""The timeouts, retry limits and request sizes of a download. Times are in seconds."""

from dataclasses import dataclass

from graphprep.runtime.sizes import MIB


@dataclass(frozen=True)
class Settings:
    # For connecting, and for each read: a slow download never times out, a silent one does.
    timeout: float = 30
    # Tries in a row that bring no new bytes.
    attempts: int = 5
    # For one URL, however much each try brings.
    total_retries: int = 1000
    first_backoff: float = 1
    longest_backoff: float = 60
    smallest_segment: int = 4 * MIB
    largest_segment: int = 64 * MIB
    # The most work that a killed process loses.
    checkpoint_interval: float = 2
