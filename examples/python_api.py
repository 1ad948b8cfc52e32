"""One image step by step, then a paired comparison, with neither Hydra nor MLflow."""

import numpy as np
import skimage.data

import stegmeter

cover = stegmeter.Pixels(skimage.data.camera()).compress(quality=75)
crf = stegmeter.embedder("crf")
stego = stegmeter.embed(crf, cover, payload=0.4, seed=1)
print(f"{np.count_nonzero(stego.values != cover.values)} of {cover.payload_base} non-zero AC coefficients changed")
print(f"{stegmeter.detector('dctr').extract(stego).size} features")

# With no `covers`, this uses the demo set.
first, second = (
    stegmeter.evaluate(embedder=embedder, detector="dctr", payload=0.5, splits=2) for embedder in (crf, "uerd")
)
print(f"P_E of CRF: {first.p_e:.3f} ({first.p_e_low:.3f} to {first.p_e_high:.3f})")
print("CRF less UERD: {:+.3f} ({:+.3f} to {:+.3f})".format(*stegmeter.compare(first, second)))
