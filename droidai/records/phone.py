"""What a phone is and offers."""

from typing import Literal

from msgspec import Struct

Vendor = Literal["qualcomm", "mediatek", "samsung", "google", "other"]
HAL_OF_LEVEL = {
    27: "1.0",
    28: "1.1",
    29: "1.2",
    30: "1.3",
    31: "AIDL v1",
    1000006: "AIDL v2",
    1000007: "AIDL v3",
    1000008: "AIDL v4",
}
LEVEL_OF_HAL = {hal: level for level, hal in HAL_OF_LEVEL.items()}

FIRST_API_WITH_DEVICES = 29  # Earlier releases can neither list nor choose NNAPI devices.


class HalService(Struct, frozen=True):
    """An NNAPI driver as Android's service managers and manifests show it."""

    name: str
    transport: Literal["hidl", "aidl"]
    version: str | None  # "1.3" or "AIDL v4".
    running: bool  # False: only declared in a manifest.


class NnapiDevice(Struct, frozen=True):
    """An NNAPI device as the runtime itself lists it."""

    name: str
    type: str  # cpu, gpu, accelerator, other or unknown.
    version: str
    feature_level: int


class Cluster(Struct, frozen=True):
    """Cores that share a clock."""

    cpus: tuple[int, ...]
    max_khz: int | None
    limit_khz: int | None  # What the system allows just now.
    khz: int | None


class Health(Struct, frozen=True):
    temperature_c: float | None = None  # The hottest CPU, GPU or NPU sensor.
    thermal_status: int | None = None  # Android's scale, from 0 (none) to 6 (shutdown).
    battery_percent: int | None = None
    battery_temperature_c: float | None = None
    screen_on: bool | None = None
    clusters: tuple[Cluster, ...] = ()


class MutedLog(Struct, frozen=True):
    """A tag that droidai reads, and that the phone drops unless it is unmuted."""

    tag: str
    setting: str  # The property that mutes it, as NAME=VALUE.


class Phone(Struct, frozen=True):
    serial: str
    simulated: bool = False
    product: str | None = None
    soc: str | None = None
    soc_vendor: Vendor | None = None
    platform: str | None = None
    android: str | None = None
    api_level: int = 0
    fingerprint: str | None = None
    abis: tuple[str, ...] = ()
    page_size: int = 4096
    hal_services: tuple[HalService, ...] = ()
    nnapi_devices: tuple[NnapiDevice, ...] | None = None  # None: not listed.
    libraries: tuple[str, ...] = ()
    health: Health = Health()
    hardware_serial: str | None = None  # Cheap phones share one.
    boot_id: str | None = None  # Random, and new at each boot.
    muted_logs: tuple[MutedLog, ...] = ()
    soc_model: str | None = None  # As an app reads it from Build.SOC_MODEL.

    @property
    def muted_by(self) -> str:
        return ", ".join(dict.fromkeys(each.setting for each in self.muted_logs))

    @property
    def how_to_get_logs(self) -> str:
        if self.muted_logs:
            return f"{self.muted_by} mutes this phone's log: lift that with `adb shell setprop persist.log.tag V`"
        return "Switch logging on in the phone's developer options"

    @property
    def nnapi_drivers(self) -> tuple[str, ...]:
        """Names of the NNAPI devices other than CPUs, from the runtime if it could list them."""
        if self.nnapi_devices is None:
            return tuple(dict.fromkeys(service.name for service in self.hal_services if service.running))
        return tuple(device.name for device in self.nnapi_devices if device.type != "cpu")

    @property
    def has_gpu_driver(self) -> bool:
        return any(name.startswith(("libOpenCL", "libGLES")) for name in self.libraries)


class Device(Phone, frozen=True, kw_only=True):
    state: str  # adb's word: device, unauthorized, offline, ...
    ready: bool
    problem: str | None
    fix: str | None
    also_known_as: tuple[str, ...] = ()
    leased_to: str | None = None


class Cleaned(Struct, frozen=True):
    serial: str
    simulated: bool
    status: Literal["cleaned", "held", "unreachable"]
    freed_bytes: int = 0
    problem: str | None = None


def describe_level(level: int) -> str:
    return f"{level} (HAL {HAL_OF_LEVEL[level]})" if level in HAL_OF_LEVEL else str(level)
