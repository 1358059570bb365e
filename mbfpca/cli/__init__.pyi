from ._commands import main as main
