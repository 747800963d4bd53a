"""NNAPI feature levels, and the HAL version that goes with each."""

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


def describe_level(level: int) -> str:
    return f"{level} (HAL {HAL_OF_LEVEL[level]})" if level in HAL_OF_LEVEL else str(level)
