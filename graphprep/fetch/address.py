"""A URL to download from, and the forms of it that are safe to show and to store."""

import hashlib
from dataclasses import dataclass, field

import httpx

from graphprep.runtime.errors import InputError


@dataclass(frozen=True)
class Address:
    url: httpx.URL = field(repr=False)

    def __str__(self) -> str:
        """Without the user, the password and the query, where signed URLs keep their token."""
        bare = self.url.copy_with(userinfo=b"", query=None, fragment=None)
        return f"{bare}?..." if self.url.query else str(bare)

    @property
    def key(self) -> str:
        """Tells URLs apart on disk. A new password still names the same file; a query may not."""
        resource = self.url.copy_with(userinfo=b"", fragment=None)
        return hashlib.sha256(str(resource).encode()).hexdigest()[:32]


def parse_address(text: str) -> Address:
    unusable = InputError(
        "not a valid http or https URL",
        # In a malformed URL, there is no telling where a secret ends.
        file="the download URL" if "@" in text or "?" in text else repr(text),
        remedy="Write it like https://example.org/data.zip. "
        "A local archive needs no download: give it to `graphprep convert --raw`.",
    )
    try:
        url = httpx.URL(text)
        # The resolver encodes the name like this, and refuses empty or overlong labels.
        host = url.host.encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        raise unusable from None
    if url.scheme not in ("http", "https") or not host or not 0 <= (url.port or 0) < 2**16:
        raise unusable
    return Address(url)
