"""Links that are signed anew for each visit, and lead to the same file. No I/O."""

import re

from chaser_trio.downloads.names import names_a_file

# As S3, CloudFront, Google Cloud and Azure write them. A `token` may be what chooses the file.
_SIGNATURE = re.compile(r"(x-amz-|x-goog-)?signature=|sig=", re.I)
_COMPANION = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|expires|exp|policy|key-pair-id|keyname|awsaccesskeyid"
    r"|googleaccessid|se|st|skt|ske)=",
    re.I,
)


def unsigned(key: str) -> str:
    """A URL or a request's key, less a signature of a known form and the fields that date it.

    Only if the path names a file is it safe to say that the signature does not.
    """
    url, space, suffix = key.partition(" ")
    path, _, query = url.partition("?")
    fields = query.split("&")
    if not (any(map(_SIGNATURE.match, fields)) and names_a_file(path.split("/", 3)[-1])):
        return key
    kept = "&".join(f for f in fields if not (_SIGNATURE.match(f) or _COMPANION.match(f)))
    return (f"{path}?{kept}" if kept else path) + space + suffix
