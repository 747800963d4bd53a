"""Made-up logcat lines of the kinds that a busy phone prints. None is about a model."""

import random

_MESSAGES = (
    ("I", "ActivityManager", "Start proc {n}:com.example.mail/u0a{m} for service {{com.example.mail/.SyncService}}"),
    ("D", "ConnectivityService", "NetworkAgentInfo [WIFI () - {m}] validation passed, score {m}"),
    ("I", "WindowManager", "Relayout Window{{{x} u0 StatusBar}}: viewVisibility=0 req=1080x{m} dimAmount=0.0"),
    ("W", "SurfaceFlinger", "Finished setting power mode 2 on display {n}, frame {m} was dropped"),
    ("D", "OpenGLRenderer", "endAllActiveAnimators on 0x{x} (RippleDrawable) with handle 0x{x}"),
    ("I", "chatty", "uid=1000(system) Binder:{n}_4 identical {m} lines"),
    ("E", "SQLiteLog", "(283) recovered {m} frames from WAL file /data/user/0/com.example.mail/databases/mail.db-wal"),
    ("I", "zygote64", "Background concurrent copying GC freed {n}({m}KB) AllocSpace objects, 49% free, paused {m}us"),
    ("V", "AudioFlinger", "mixer(0x{x}) throttle end: throttle time({m})"),
    ("D", "wpa_supplicant", "wlan0: CTRL-EVENT-SIGNAL-CHANGE above=1 signal=-{m} noise=9999 txrate={n}"),
    ("W", "PackageManager", "Failed to resolve the provider of com.example.notes for user {m}: not found"),
    ("I", "healthd", "battery l={m} v={n} t=28.4 h=2 st=2 c=-{n} fc=3885000 cc={m} chg=u"),
)
# Failures that would explain a fallback, had the app that loads the model printed them.
_LOOKALIKES = (
    ("W", "Binder:7_2", "avc: denied {{ read }} for scontext=u:r:radio:s0 tcontext=u:object_r:proc:s0 permissive=0"),
    ("E", "linker", 'dlopen failed: library "libcamera_extra{m}.so" not found'),
    ("F", "libc", "Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0 in tid {n} (cameraserver)"),
    ("E", "AndroidRuntime", "java.lang.OutOfMemoryError: Failed to allocate a {n} byte allocation"),
)
_LOOKALIKE_SHARE = 0.004
_PIDS = (*range(410, 470), *range(70_000, 70_060))


def noise_lines(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)
    lines = []
    for number in range(count):
        priority, tag, message = rng.choice(_LOOKALIKES if rng.random() < _LOOKALIKE_SHARE else _MESSAGES)
        text = message.format(n=rng.randrange(70_000, 99_999), m=rng.randrange(2, 99), x=f"{rng.getrandbits(40):x}")
        pid = rng.choice(_PIDS)
        lines.append(f"03-14 09:26:{number % 60:02}.{number % 1000:03} {pid:5} {pid + 7:5} {priority} {tag:<8}: {text}")
    return lines
