"""This machine's services, as the workflows see them."""

from firstbad.envs.assembly import environments_for
from firstbad.host.assembly import Host
from firstbad.model.options import Options
from firstbad.profiles import load_profiles


class Machine:
    def __init__(self, options: Options, host: Host) -> None:
        self.options, self.host = options, host
        self.notes: dict[str, None] = {}
        self.profiles = load_profiles(options.profile)
        self.cache, self.http, self.catalogue, self.wheels = host.cache, host.http, host.catalogue, host.wheels
        self.interpreters, self.cancel, self.listener = host.interpreters, host.activity.cancel, host.activity.tell
        self.environments = environments_for(host, options.wheels_only)

    def note(self, text: str) -> None:
        self.notes[text] = None
