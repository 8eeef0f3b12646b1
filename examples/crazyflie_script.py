"""Your own Crazyflie script, with yaw from the ringnavd that runs on the drone's Pi. It starts no motor.

python crazyflie_script.py radio://0/80/2M/E7E7E7E7E7 ws://drone.local:8360/ws [--forward]

Put the daemon's view-only token in RINGNAVD_TOKEN.
"""

import argparse
import os
import time

from ringnavd import InputError
from ringnavd.links.pilot import CrazyflieForwarder, DaemonFeed, open_crazyflie

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("uri")
parser.add_argument("daemon")
parser.add_argument("--forward", action="store_true", help="send our yaw; without it, only compare")
parser.add_argument("--fake-vehicle", action="store_true", help="let a simulated source forward to loopback")
args = parser.parse_args()

try:
    with (
        open_crazyflie(args.uri) as cf,  # or your own connected Crazyflie, such as a SyncCrazyflie's `cf`
        DaemonFeed(args.daemon, os.environ.get("RINGNAVD_TOKEN")) as feed,
        CrazyflieForwarder(cf, feed, forward=args.forward, fake_vehicle=args.fake_vehicle) as forwarder,
    ):
        while True:  # fly here, with `cf` as usual
            status = forwarder.status()
            headings_deg = status.our_heading_deg, status.vehicle_heading_deg
            ours, its = ("?" if heading_deg is None else f"{heading_deg:.1f}°" for heading_deg in headings_deg)
            print(f"ours {ours:>7}  vehicle {its:>7}  {status.reason}", flush=True)
            time.sleep(0.5)
except InputError as error:
    parser.exit(1, f"{error}\n")
except KeyboardInterrupt:
    pass
