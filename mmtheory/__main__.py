"""``python -m mmtheory``."""

from mmtheory.cli import main

if __name__ == "__main__":
    main(prog_name="mmtheory")
