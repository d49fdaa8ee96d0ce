"""The licences of the packages whose files are in the build."""

from importlib import metadata

_LICENCE_WORDS = ("licen", "copying", "notice")


def notices(modules: set[str]) -> str:
    owners = metadata.packages_distributions()
    names = {name for module in modules for name in owners.get(module, ())} - {"edgeviewer"}
    parts = [
        "This build holds Python and the packages below. Qt and FFmpeg are separate shared "
        "libraries under the LGPL, which you may replace."
    ]
    for package in map(metadata.distribution, sorted(names, key=str.casefold)):
        about = package.metadata
        parts.append(f"==== {package.name} {package.version}")
        parts.append(about.get("License-Expression") or about.get("License") or "")
        parts += [
            path.locate().read_text("utf-8", "replace")
            for path in package.files or ()
            if any(word in path.name.lower() for word in _LICENCE_WORDS)
            and path.suffix not in (".py", ".pyc")
        ]
    return "\n\n".join(parts)
