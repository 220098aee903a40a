"""One renderer per format: the module of that name, with a function `render(result) -> str`."""

FORMATS = ("text", "concise", "json", "github", "sarif", "gitlab")
