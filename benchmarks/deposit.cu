// The usual linear deposit on a periodic cube: a thread for each particle, and eight atomic additions.
extern "C" __global__ void deposit(const double* __restrict__ x, const double* __restrict__ y,
                                   const double* __restrict__ z, const double* __restrict__ weight,
                                   long long n, double* rho, int nodes, double inverse_spacing, double density) {
  const long long p = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= n) return;
  const double s[3] = {x[p] * inverse_spacing, y[p] * inverse_spacing, z[p] * inverse_spacing};
  int node[3][2];
  double share[3][2];
  for (int axis = 0; axis < 3; ++axis) {
    const int below = (int)s[axis];
    node[axis][0] = below;
    node[axis][1] = below + 1 == nodes ? 0 : below + 1;
    share[axis][1] = s[axis] - below;
    share[axis][0] = 1 - share[axis][1];
  }
  const double amount = density * weight[p];
  for (int a = 0; a < 2; ++a)
    for (int b = 0; b < 2; ++b)
      for (int c = 0; c < 2; ++c)
        atomicAdd(&rho[(node[0][a] * nodes + node[1][b]) * nodes + node[2][c]],
                  amount * share[0][a] * share[1][b] * share[2][c]);
}
