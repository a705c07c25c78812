#!/usr/bin/env bash
# Usage: fetch-onnxruntime.sh
# Fetches ONNX Runtime into the user's cache directory, once, and prints the prefix for -Donnxruntime.
set -euo pipefail
PYTHONPATH=$(cd "$(dirname "$0")" && pwd) exec python3 -P -m convbench.cross.peers
