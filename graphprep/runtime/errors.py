"""Every exception and warning that graphprep raises on purpose."""

import warnings


class GraphprepError(Exception):
    """A failure with a cause and, where known, a file, a place in it and a remedy."""

    def __init__(
        self,
        cause: str,
        *,
        file: object = None,
        place: str | None = None,
        remedy: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = None if file is None else str(file)
        self.place = place
        self.remedy = remedy

    def __reduce__(self) -> tuple[object, ...]:
        """Subclasses have constructors of their own, and errors cross a cluster pickled."""
        return Exception.__new__, (type(self),), {**vars(self), "args": self.args}

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.file, self.place) if part)
        message = f"{where}: {self.cause}" if where else self.cause
        return f"{message}\n{self.remedy}" if self.remedy else message


class InputError(GraphprepError):
    """The data, the recipe or the options are wrong. Exit status 2."""


class DamagedFileError(InputError):
    """A compressed or binary file is cut short or fails its own checksum."""

    def __init__(self, cause: str, file: object, offset: int) -> None:
        place = f"after {offset:,} bytes of content"
        super().__init__(cause, file=file, place=place, remedy="Download or copy it again.")


class LimitError(InputError):
    """The input is past one of graphprep's stated limits."""


class ResourceError(GraphprepError):
    """The disk, the network or the GPU failed. Exit status 3."""


class GraphprepWarning(UserWarning):
    """Something is unexpected, and the work goes on."""


def warn(message: str) -> None:
    warnings.warn(message, GraphprepWarning, stacklevel=2)
