"""Runs one model with one delegate on one phone, and keeps the evidence."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from droidai.delegates.base import Launch, Request, Settings, Site, UnavailableError, cache_settings
from droidai.device.session import CACHE_FOLDER, Invocation, Session
from droidai.records.errors import DroidaiError, PhoneFullError, UsageError
from droidai.records.events import Loaded
from droidai.records.evidence import Job, JobRecord, Obstacle, Process, Role
from droidai.records.progress import Progress
from droidai.toolchain.elf import Library
from droidai.workflows.payload import LibraryBundler, Payload
from droidai.workflows.visit import Visit

_TIMING: Settings = (("warmup", "3"), ("min_runs", "5"), ("runs", "50"), ("budget_ms", "1000"))


@dataclass
class Bench:
    """A phone that is ready for jobs."""

    visit: Visit
    session: Session
    site: Site
    bundler: LibraryBundler
    timeout_s: float
    progress: Progress
    _baselines: dict[tuple[str, str | None], Process] = field(default_factory=dict)

    def not_run(self, obstacle: Obstacle) -> Job:
        return Job(JobRecord(self.site.phone, obstacle=obstacle))

    def run(self, payload: Payload, request: Request, launch: Launch) -> Job:
        record = JobRecord(self.site.phone, launch.route, options=dict(request.options))
        processes: dict[Role, Process] = {"devices": self.visit.listing} if self.visit.listing else {}
        try:
            runtime = self._runtime(launch)
            self._gather(payload, request, launch, runtime, processes)
        except UnavailableError as error:
            return self.not_run(error.obstacle)
        except UsageError:
            raise
        except DroidaiError as error:
            record = replace(record, obstacle=Obstacle(error.message, error.fix))
            if not isinstance(error, PhoneFullError):  # A smaller model may still fit.
                self.visit.error = error
        pushed, self.visit.pushed_bytes = self.visit.pushed_bytes, 0
        return Job(replace(record, pushed_bytes=pushed), processes)

    def _runtime(self, launch: Launch) -> list[Library]:
        runtime = self.site.runtime.core(self.site.abi)
        if not runtime:
            message = f"The --runtime files hold no TFLite library for {self.site.abi}."
            raise UnavailableError(message, "Give --runtime the whole AAR.", "library_missing")
        page_size = self.site.phone.page_size
        for library in (*runtime, *launch.libraries):
            if library.page_alignment < page_size:
                raise UnavailableError(
                    f"{library.name} is aligned to {library.page_alignment // 1024} KB, "
                    f"and this phone has {page_size // 1024} KB pages.",
                    "Use a release of it that is built for 16 KB pages.",
                    "sdk_version_mismatch",
                )
        return runtime

    def _gather(
        self,
        payload: Payload,
        request: Request,
        launch: Launch,
        runtime: Sequence[Library],
        processes: dict[Role, Process],
    ) -> None:
        core, vendor, dsp = (self.bundler.bundle(each) for each in (runtime, launch.libraries, launch.dsp_libraries))
        title = f"{payload.model.name} on {launch.route.delegate}"
        self.progress.doing(self.visit.slot.name, f"staging {title}")
        self.visit.pushed_bytes += self.session.stage([core, vendor, dsp, payload.weights, payload.inputs])

        on_cpu = [("runtime", core.path(runtime[0].name)), *payload.settings, *request.settings("threads")]
        on_accelerator = [*on_cpu, ("delegate", launch.kind), *launch.settings]
        on_accelerator += [("library", vendor.path(library.name)) for library in launch.libraries[:1]]

        def process(activity: str, settings: Settings, verbose_nnapi: bool = False) -> Process:
            self.progress.doing(self.visit.slot.name, activity)
            folders = [bundle.folder for bundle in (vendor, core) if bundle.files]
            invocation = Invocation("run", settings, folders, dsp.folder if dsp.files else None, verbose_nnapi)
            return self.session.run(invocation, self.timeout_s)

        baseline_key = (payload.model.file.sha256, request.options.get("threads"))
        if baseline_key not in self._baselines:
            self._baselines[baseline_key] = process(f"timing {payload.model.name} on the CPU", [*on_cpu, *_TIMING])
        if launch.kind == "cpu":
            processes["timed"] = self._baselines[baseline_key]
            return
        processes["cpu"] = self._baselines[baseline_key]

        # Only the timed run uses a cache: a cached delegate skips the decisions that the probe is there to see.
        cache = cache_settings(request, launch, CACHE_FOLDER, self._cache_token(on_accelerator))
        timed = processes["timed"] = process(f"timing {title}", [*on_accelerator, *cache, *_TIMING])
        if timed.events.last(Loaded):
            # NNAPI and control flow can fall back in an inference, but a crash or a hang need not be repeated.
            invoke = timed.succeeded and (launch.verbose_nnapi or len(payload.model.summary.subgraphs) > 1)
            settings = [*on_accelerator, ("probe", "1"), ("invoke", str(int(invoke))), ("outputs", "0")]
            processes["probe"] = process(f"reading the plan of {title}", settings, launch.verbose_nnapi)

    def _cache_token(self, settings: Settings) -> str:
        """The settings hold the hashes of the model and the libraries, so a cache is never stale."""
        return hashlib.sha256(ascii((settings, self.site.phone.fingerprint)).encode()).hexdigest()[:32]
