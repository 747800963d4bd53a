"""One payload with one delegate on one phone, and how to start its processes."""

import hashlib

from droidai.delegates.base import Launch, Request, Settings, UnavailableError, cache_settings
from droidai.delegates.requests import BACKENDS
from droidai.device.session import CACHE_FOLDER, Invocation
from droidai.records.evidence import Process
from droidai.toolchain.elf import Library
from droidai.workflows.bench import Bench
from droidai.workflows.payload import Payload


class Rig:
    """Stages what it needs when it is made."""

    def __init__(self, bench: Bench, payload: Payload, request: Request, launch: Launch) -> None:
        self.bench, self.payload, self.request, self.launch = bench, payload, request, launch
        self.title = f"{payload.title} on {launch.route.delegate}"
        runtime = self._runtime()
        core, vendor, dsp = (bench.bundler.bundle(each) for each in (runtime, launch.libraries, launch.dsp_libraries))
        self._bundles = [core, vendor, dsp, payload.weights, payload.inputs]
        self._stage()

        self.runtime_sha256 = core.files[runtime[0].name].sha256
        self.library_hashes = {name: file.sha256 for bundle in (vendor, dsp) for name, file in bundle.files.items()}
        self._folders = [bundle.folder for bundle in (vendor, core) if bundle.files]
        self._dsp_folder = dsp.folder if dsp.files else None
        self.on_cpu = [("runtime", core.path(runtime[0].name)), *payload.settings, *request.settings("threads")]
        self.on_accelerator = [*self.on_cpu, ("delegate", launch.kind), *launch.settings]
        self.on_accelerator += [("library", vendor.path(library.name)) for library in launch.libraries[:1]]

    @property
    def can_cache(self) -> bool:
        return self.launch.kind != "cpu" and "cache" in BACKENDS[self.request.family].options

    @property
    def as_requested(self) -> Settings:
        """A probe never uses the cache: a cached delegate skips the decisions that it is there to see."""
        return self.cached_in(CACHE_FOLDER) if self.can_cache and self.request.flag("cache") else self.on_accelerator

    def cached_in(self, folder: str) -> Settings:
        # The settings hold the hashes of the model and the libraries, so a cache is never stale.
        identity = ascii((self.on_accelerator, self.bench.site.phone.fingerprint))
        token = hashlib.sha256(identity.encode()).hexdigest()[:32]
        return [*self.on_accelerator, *cache_settings(self.launch, folder, token)]

    def run(self, settings: Settings, verbose: bool = False, extra_s: float = 0, **more: object) -> Process:
        self._stage()  # Another rig may have needed the room.
        settings = [*settings, *((name, str(value)) for name, value in more.items())]
        invocation = Invocation("run", settings, self._folders, self._dsp_folder, verbose and self.launch.verbose_nnapi)
        return self.bench.session.run(invocation, self.bench.timeout_s + extra_s)

    def _stage(self) -> None:
        self.bench.visit.pushed_bytes += self.bench.session.stage(self._bundles)

    def _runtime(self) -> list[Library]:
        site = self.bench.site
        runtime = site.runtime.core(site.abi)
        if not runtime:
            message = f"The --runtime files hold no TFLite library for {site.abi}."
            raise UnavailableError(message, "Give --runtime the whole AAR.", "library_missing")
        for library in (*runtime, *self.launch.libraries):
            if library.page_alignment < site.phone.page_size:
                raise UnavailableError(
                    f"{library.name} is aligned to {library.page_alignment // 1024} KB, "
                    f"and this phone has {site.phone.page_size // 1024} KB pages.",
                    "Use a release of it that is built for 16 KB pages.",
                    "sdk_version_mismatch",
                )
        return runtime
