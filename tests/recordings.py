"""Generated sensor logs and sound clips."""

import numpy as np
import pandas as pd
import soundfile

STATES = {"idle": (1.5, 0.1), "running": (4.0, 1.0), "rattling": (11.0, 0.8)}  # hertz, and the size of the swing
TUNES = {"up": (500, 1500), "down": (1500, 500), "flat": (900, 900)}  # hertz at the start and at the end


def machine_log(machines=6, seconds=12, rate=50, seed=0):
    """An accelerometer on each machine, which goes through every state."""
    random, parts = np.random.RandomState(seed), []
    for machine in range(machines):
        for i, (state, (hertz, size)) in enumerate(STATES.items()):
            time = (i * seconds * rate + np.arange(seconds * rate)) / rate
            angle = 2 * np.pi * hertz * random.uniform(0.9, 1.1) * time
            x = size * np.stack([np.sin(angle), 0.5 * np.cos(angle), 0.2 * np.sin(2 * angle)], axis=1)
            x = x + 0.05 * random.randn(*x.shape) + [0, 0, 9.8] + 0.02 * random.randn(3)
            named = dict(zip(("ax", "ay", "az"), x.round(3).T))
            parts.append(pd.DataFrame({"machine": f"m{machine}", "time": time.round(4), **named, "state": state}))
    return pd.concat(parts, ignore_index=True)


def whistle(tune, random, rate=8000, seconds=0.2):
    hertz = np.linspace(*TUNES[tune], round(rate * seconds)) * random.uniform(0.93, 1.07)
    loudness = random.uniform(0.1, 0.5) * np.hanning(len(hertz)) ** 0.3
    return loudness * np.sin(2 * np.pi * hertz.cumsum() / rate) + 0.003 * random.randn(len(hertz))


def write_whistles(folder, each=24, seed=0):
    """Named as TUNE/SPEAKER_TAKE.wav."""
    random = np.random.RandomState(seed)
    for tune in TUNES:
        (folder / tune).mkdir(parents=True)
        for take in range(each):
            soundfile.write(folder / tune / f"{'abcdef'[take % 6]}_{take}.wav", whistle(tune, random), 8000)
    return folder
