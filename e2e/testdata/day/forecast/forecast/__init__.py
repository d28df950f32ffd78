import tomllib
from pathlib import Path

from dotenv import load_dotenv

load_dotenv()
config = tomllib.loads((Path(__file__).parent.parent / "config.toml").read_text())
