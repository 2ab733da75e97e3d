"""Encoding with a program of the user's, which is run without a shell."""

import math
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from jldvideo.errors import JldError
from jldvideo.files import replacing
from jldvideo.media.read.file import FileSource
from jldvideo.media.write.codecs import BUFFER_S
from jldvideo.media.write.recipe import Recipe
from jldvideo.options import Overrides, Reading

_PLACEHOLDER = re.compile(r"(?<![%$])\{(\w+)\}")  # FFmpeg's %{pts} and a script's ${name} are not ours.
_NAMES = ("input", "output", "crf", "quality", "width", "height", "rate", "keyint", "maxrate", "bufsize")
_QUOTED_BYTES = 600
_OPERATORS = ("|", "||", "&&", ";", "<", ">", "2>", "2>&1")
_SHELL = re.compile(r"(.*/)?(ba|da|z|k)?sh")
_SHELL_ADVICE = """name a script, or write sh -c 'decode "$1" | encode {crf} "$2"' sh {input} {output}"""


@dataclass(frozen=True)
class Command:
    """A template, split into words before anything is put in, so that a file's name stays one word."""

    words: tuple[str, ...]

    @classmethod
    def parse(cls, template: str | list[str]) -> Command:
        try:
            # A shell joins continued lines, and shlex does not.
            words = shlex.split(re.sub(r"(\\\\)|\\\r?\n", r"\1", template)) if isinstance(template, str) else template
            command = cls(tuple(map(str, words)))
            if any(b"\0" in os.fsencode(word) for word in command.words):
                raise ValueError("it holds a null character")
        except ValueError as error:
            raise JldError(f"--encode-command cannot be split into words: {error}") from error
        if unknown := command._placeholders - set(_NAMES):
            raise JldError(f"--encode-command has {{{min(unknown)}}}, which is not one of {', '.join(_NAMES)}")
        if not (command.takes("input") and command.takes("output") and command.takes("crf", "quality")):
            raise JldError("--encode-command needs {input}, {output} and {crf}")
        command._check_shell()
        if not shutil.which(command.words[0]):
            raise JldError(f"{command.words[0]}: is not a program that can be run, for --encode-command")
        return command

    def _check_shell(self) -> None:
        """No shell reads the template, and none may read a file's name as a part of its script."""
        if operator := next((word for word in self.words if word in _OPERATORS), None):
            raise JldError(f"--encode-command has {operator}, but is run without a shell; {_SHELL_ADVICE}")
        shell = next((at for at, word in enumerate(self.words) if _SHELL.fullmatch(word)), len(self.words))
        script = next((after for word, after in pairwise(self.words[shell:]) if re.fullmatch("-[a-z]*c", word)), "")
        if Command((script,)).takes("input", "output"):
            raise JldError(f"--encode-command puts a file's name into a shell's script, as code; {_SHELL_ADVICE}")

    @property
    def _placeholders(self) -> set[str]:
        return {name for word in self.words for name in _PLACEHOLDER.findall(word)}

    def takes(self, *names: str) -> bool:
        return bool(self._placeholders.intersection(names))

    def files(self) -> list[Path]:
        """The program, and whatever else it names, such as a script."""
        names = [shutil.which(self.words[0]) or "", *self.words[1:]]
        return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113  It never raises.

    def filled(self, recipe: Recipe, source: Path, target: Path) -> list[str]:
        candidate = recipe.candidate
        # Where there is no cap, two bits a pixel are out of reach.
        cap = 1000 * (candidate.cap_kbps or 0) or min(round(2 * math.prod(candidate.size) * recipe.rate), 10**9)
        values = (source.absolute(), target, candidate.crf, candidate.crf, *candidate.size, recipe.rate)
        more = (recipe.timing.interval // candidate.every, cap, round(BUFFER_S * cap))
        named = dict(zip(_NAMES, map(str, (*values, *more)), strict=True))
        return [_PLACEHOLDER.sub(lambda found: named[found[1]], word) for word in self.words]

    def run(self, recipe: Recipe, source: Path, target: Path) -> None:
        """`target` appears only if it holds video of the size that was asked for."""
        subject = f"{recipe.view.source.name}: --encode-command"
        with replacing(target) as partial, tempfile.TemporaryFile() as log:
            words = self.filled(recipe, source, partial.absolute())
            try:
                status = subprocess.call(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            except OSError as error:
                raise JldError(f"{words[0]}: cannot be run for --encode-command ({error.strerror})") from error
            if status or not partial.exists():
                log.seek(max(log.tell() - _QUOTED_BYTES, 0))
                outcome = f"ended with status {status}" if status else "wrote nothing to {output}"
                said = log.read().decode(errors="replace").strip()
                raise JldError(f"{subject} {outcome}. It ran as: {shlex.join(words)}\n{said}".strip())
            try:
                info = FileSource(str(partial), Overrides(), Reading()).info
            except JldError as error:
                raise JldError(f"{subject} wrote a file that {str(error).removeprefix(f'{partial}: ')}") from error
            # A width of -2 rounds in its own way.
            if max(abs(a - b) for a, b in zip((info.width, info.height), recipe.candidate.size, strict=True)) > 2:
                asked = "{}x{}".format(*recipe.candidate.size)
                raise JldError(f"{subject} made {info.width}x{info.height} for {asked}; scale to {{width}}:{{height}}")
