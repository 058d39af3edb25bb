"""Links to files, which may be signed anew for each visit and lead to the same file. No I/O."""

import re

EXTENSION = re.compile(r"(\.tar)?\.[a-z0-9]{1,10}$", re.I | re.ASCII)
SCRIPT = re.compile(r"\.(php|aspx?|ashx|jsp|cgi|cfm|do)$", re.I)

# As S3, CloudFront, Google Cloud and Azure write them. A `token` may be what chooses the file.
_SIGNATURE = re.compile(r"(x-amz-|x-goog-)?signature=|sig=", re.I)
_COMPANION = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|expires|exp|policy|key-pair-id|keyname|awsaccesskeyid"
    r"|googleaccessid|se|st|skt|ske)=",
    re.I,
)
# As nginx, Akamai, Cloudflare, Bunny and home-made schemes write them.
_PERHAPS_SIGNATURE = re.compile(
    r"(?<![\w-])([\w-]*(token|signature)_*|sig|sign|hash|hmac|md5|hdnts|verify|auth(_key)?|st)=",
    re.I,
)
_PERHAPS_COMPANION = re.compile(r"(e|t|ts|time|timestamp|expiry|expire|validto|validfrom)=", re.I)
# A folder that is a time in Unix seconds, or has a long run of letters and digits.
_PERHAPS_TOKEN = re.compile(
    r"(?<=/)(?:\d{10}|(?=[^/]*?\b(?=[a-z]*\d)(?=\d*[a-z])\w{12})[^/]+)(?=/)", re.I
)


def names_a_file(path: str) -> bool:
    """Whether it ends in an extension, other than a script's."""
    return bool(EXTENSION.search(path)) and not SCRIPT.search(path)


def may_be_signed(text: str) -> bool:
    """Whether a text has a field of a query that is named like a signature."""
    return "?" in text and bool(_PERHAPS_SIGNATURE.search(text))


def unsigned(key: str) -> str:
    """A URL or a request's key, less a signature of a known form and the fields that date it.

    Only if the path names a file is it safe to say that the signature does not.
    """
    return _without(key, _SIGNATURE, _COMPANION)


def tokenless(key: str) -> str:
    """The same for all that may be a signature, in the path too. Two files may differ in that."""
    key = _without(key, _PERHAPS_SIGNATURE, _COMPANION, _PERHAPS_COMPANION)
    origin, path, rest = re.split(r"(?<=[^/:])(/[^? ]*|$)", key, maxsplit=1)
    return origin + _PERHAPS_TOKEN.sub("*", path) + rest if names_a_file(path) else key


def _without(key: str, signature: re.Pattern[str], *companions: re.Pattern[str]) -> str:
    url, space, suffix = key.partition(" ")
    path, _, query = url.partition("?")
    fields = query.split("&")
    if not (any(map(signature.match, fields)) and names_a_file(path.split("/", 3)[-1])):
        return key
    kept = "&".join(f for f in fields if not any(it.match(f) for it in (signature, *companions)))
    return (f"{path}?{kept}" if kept else path) + space + suffix
