"""A fake adb, for the faults that a real one cannot be made to show.

Each directory in $PHONES is a phone, named by its transport ID: `serial` and `state` are what `adb
devices` lists, `tmp` is its /data/local/tmp and `bin` is first on its PATH. If `old` exists, it
behaves as Android 6 did: it answers through a terminal, and always with status 0. If `full` exists,
it takes only the first byte of a file.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

TMP = "/data/local/tmp"


def run_shell(phone, script):
    old = (phone / "old").exists()
    tmp = str(phone / "tmp")
    process = subprocess.Popen(
        ["mksh", "-c", script.replace(TMP, tmp)],
        env={"PATH": f"{phone}/bin:/usr/bin:/bin", "PHONE": str(phone)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if old else subprocess.PIPE,
        start_new_session=True,
    )

    def hang_up(*_):
        process.send_signal(signal.SIGHUP)
        os._exit(1)

    def relay(stream, descriptor):
        while stream and (chunk := stream.read1()):
            chunk = chunk.replace(tmp.encode(), TMP.encode())
            os.write(descriptor, chunk.replace(b"\n", b"\r\n") if old else chunk)

    signal.signal(signal.SIGTERM, hang_up)
    errors = threading.Thread(target=relay, args=(process.stderr, 2))
    errors.start()
    relay(process.stdout, 1)
    errors.join()
    return 0 if old else process.wait()


def find_phone(phones, flag, key):
    matches = [
        phone
        for phone in phones.glob("[0-9]*")
        if key == {"-s": (phone / "serial").read_text(), "-t": phone.name}[flag]
    ]
    if len(matches) > 1:
        sys.exit("error: more than one device")
    if not matches or not (matches[0] / "state").read_text().startswith("device"):
        sys.exit(f"error: device '{key}' not found")
    return matches[0]


def main(phones, *args):
    with (phones / "calls").open("a") as calls:
        print(*(word.replace("\n", " ") for word in args), file=calls)
    if args == ("devices", "-l"):
        print("* daemon started successfully\nList of devices attached", end="\r\n")
        for phone in sorted(phones.glob("[0-9]*")):
            serial, state = ((phone / name).read_text() for name in ("serial", "state"))
            line = f"{serial or '(no serial number)':22} {state} transport_id:{phone.name}"
            print(line, end="\r\n")
        return 0
    flag, key, command, *rest = args
    phone = find_phone(phones, flag, key)
    if command == "shell":
        return run_shell(phone, " ".join(rest))
    source, target = (Path(path.replace(TMP, str(phone / "tmp"))) for path in rest)
    target.parent.mkdir(parents=True, exist_ok=True)
    full = (phone / "full").exists()
    target.write_bytes(source.read_bytes()[: 1 if full else None])
    print("adb: error: No space left on device" if full else "1 file copied")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(os.environ["PHONES"]), *sys.argv[1:]))
