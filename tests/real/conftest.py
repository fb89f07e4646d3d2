import sys
from pathlib import Path

# These tests start their jobs as the fault campaign does.
sys.path.insert(0, str(Path(__file__).parents[2] / "scripts" / "faults"))
