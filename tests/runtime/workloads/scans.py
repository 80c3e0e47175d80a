"""Launch the kernels of numgpu.catalog.scans, on sets whose length differs by setting and may be zero."""

import numgpu as ng


def run(n):
    beam = ng.gaussian_beam(n, gamma=10, emittance=1e-6, beta=1, device="cuda")

    def job(k):
        p = beam[beam.x > k]
        ng.track(p, ng.UniformField(B=(0, 0, k)), 1e-12, 3, pusher="boris")
        p.status = 1
        return ng.beam_stats(p.at_stop()), ng.sum(p.x)

    ng.scan(job, [-1, 0, 5e-4, 1])
    beam.status = 1
    beam.at_stop()
