"""Your own Crazyflie script, with yaw from its AI-deck, and the dashboard. It starts no motor.

python deck_script.py radio://0/80/2M/E7E7E7E7E7 [--forward]
"""

import argparse
import time

from ringnavd import InputError
from ringnavd.links.pilot import open_crazyflie
from ringnavd.pilot import DeckDaemon

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("uri")
parser.add_argument("--forward", action="store_true", help="send the deck's yaw; without it, only compare")
parser.add_argument("--port", type=int, help="the dashboard's")
args = parser.parse_args()

try:
    with (
        open_crazyflie(args.uri) as cf,  # or your own connected Crazyflie, such as a SyncCrazyflie's `cf`
        DeckDaemon(cf, forward=args.forward, port=args.port) as deck,
    ):
        print("Dashboard:", deck.url, flush=True)
        while True:  # fly here, with `cf` as usual
            if (reading := deck.feed.newest) and reading.fresh:
                reason = deck.status()["links"][0]["reason"]
                print(f"heading {reading.estimate.heading_deg:5.1f}°  {reading.estimate.state}  {reason}", flush=True)
            time.sleep(0.5)
except InputError as error:
    parser.exit(1, f"{error}\n")
except KeyboardInterrupt:
    pass
