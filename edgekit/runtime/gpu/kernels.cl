// The kernels that are the same for every model, and what the generated ones are made of. schedule.h has the words.
// The build sets HALF_STORAGE, HALF_ARITHMETIC and IMAGES to 0 or 1. Indices are in vectors, but for load1's.

#if HALF_ARITHMETIC
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half real;
typedef half2 real2;
typedef half4 real4;
#define to_real4 convert_half4
#define read_image read_imageh
#else
typedef float real;
typedef float2 real2;
typedef float4 real4;
#define to_real4 convert_float4
#define read_image read_imagef
#endif

#if HALF_STORAGE && !HALF_ARITHMETIC
#define stored half
#define load1(memory, i) vload_half(i, memory)
#define load4(memory, i) vloada_half4(i, memory)
#define store2(memory, i, value) vstorea_half2(value, i, memory)
#define store4(memory, i, value) vstorea_half4(value, i, memory)
#else
#define stored real
#define load1(memory, i) (memory)[i]
#define load4(memory, i) ((__global const real4 *)(memory))[i]
#define store2(memory, i, value) (((__global real2 *)(memory))[i] = (value))
#define store4(memory, i, value) (((__global real4 *)(memory))[i] = (value))
#endif

#define Planes __global const stored *restrict
#define Flat __global const float *restrict
#if IMAGES
#define Source __read_only image1d_buffer_t
#define read4 read_image
#else
#define Source Planes
#define read4 load4
#endif

// The lanes of `from`, `beside` and `to`: where the input, the residual and the result lie.
#define origin s0
#define pitch s1
#define plane s2
#define channels s3
// Those of `size`: the result's, and its tiles'.
#define height s0
#define width s1
#define across s2
#define tiles s3

// Every kernel takes the same, so that one function can launch any. `ranges` has the clamps before and after the addition.
#define ARGUMENTS(Input, Result)                                                                                   \
  Input input, Planes residual, __global Result *restrict output, Planes weights, Flat bias,                       \
      __global const int *restrict table, int4 from, int4 beside, int4 to, int4 size, float4 ranges
#define DESTINATION residual, output, beside, to, size, ranges
#define DESTINATION_PARAMETERS \
  Planes residual, __global stored *restrict output, int4 beside, int4 to, int4 size, float4 ranges

// Work-groups go through the filters first, so that those in flight read the same part of the image.
#define FIND_TILE(rows, filters)                                              \
  const int tile = get_group_id(1) * get_local_size(0) + get_local_id(0);     \
  const int unit = get_group_id(0) * get_local_size(1) + get_local_id(1);     \
  if (tile >= size.tiles || unit * (filters) >= to.channels) return;          \
  const int y = tile / size.across * (rows), x = tile % size.across

// filter_groups.h gives the table's layout. The loops' lengths depend only on the work-group, so its items never diverge.
#define FIND_FILTER_GROUP(loops)                                                              \
  const int group = get_local_size(1), member = get_local_id(1);                        \
  __global const int *lengths = table + get_group_id(0) * ((loops) + 2 + group);        \
  __global const int *offsets = table + lengths[(loops) + 1];                           \
  const int filter = lengths[(loops) + 2 + member];                                     \
  int step = lengths[loops] + member

int place(int4 frame, int channel, int y, int x) { return frame.origin + channel * frame.plane + y * frame.pitch + x; }

// Unlike clamp, this lets a NaN through, so that an overflow shows.
#define bound(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))

real4 activate(real4 sum, int channel, int y, int x, Planes residual, int4 beside, float4 ranges) {
  sum = bound(sum, to_real4(ranges.s0000), to_real4(ranges.s1111));
  if (beside.channels) sum += load4(residual, place(beside, channel, y, x));
  return bound(sum, to_real4(ranges.s2222), to_real4(ranges.s3333));
}

// Lanes beyond the image's edge belong to the frame's zeros.
void put(real4 sum, int channel, int y, int x, DESTINATION_PARAMETERS) {
  if (y >= size.height || channel >= to.channels) return;
  const real4 result = activate(sum, channel, y, x, residual, beside, ranges);
  const int left = size.width - 4 * x;
  const real zero = 0;
  store4(output, place(to, channel, y, x),
         (real4)(result.s0, left > 1 ? result.s1 : zero, left > 2 ? result.s2 : zero, left > 3 ? result.s3 : zero));
}

void put_pooled(real4 upper, real4 lower, int channel, int y, int x, DESTINATION_PARAMETERS) {
  if (y / 2 >= size.height || channel >= to.channels) return;
  const real4 larger = fmax(activate(upper, channel, y, x, residual, beside, ranges),
                            activate(lower, channel, y + 1, x, residual, beside, ranges));
  const real2 result = fmax(larger.even, larger.odd);
  store2(output, 2 * place(to, channel, y / 2, 0) + x, (real2)(result.s0, 2 * x + 1 < size.width ? result.s1 : (real)0));
}

__kernel void elementwise(ARGUMENTS(Planes, stored)) {
  FIND_TILE(1, 1);
  put(load4(input, place(from, unit, y, x)), unit, y, x, DESTINATION);
}

// For a pool, the table has the input's height and width and then a Slide. A max-pool's padding is its one bias.
float pool_pixel(Planes input, int start, int stride, __global const int *table, int y, int x, float padding,
                 bool averages) {
  const int2 image = vload2(0, table), window = vload2(1, table);
  const int2 corner = (int2)(y, x) * vload2(2, table) - vload2(3, table);
  const int2 first = max(corner, 0), end = min(corner + window, image), inside = max(end - first, 0);
  float sum = 0, largest = all(inside == window) ? -INFINITY : padding;
  for (int row = first.s0; row < end.s0; row++)
    for (int column = first.s1; column < end.s1; column++) {
      const float value = load1(input, 4 * (start + row * stride) + column);
      sum += value;
      largest = fmax(largest, value);
    }
  return averages ? sum / (inside.s0 * inside.s1) : largest;
}

#define POOL(name, averages)                                                                                \
  __kernel void name(ARGUMENTS(Planes, stored)) {                                                           \
    FIND_TILE(1, 1);                                                                                        \
    float pixels[4];                                                                                        \
    for (int i = 0; i < 4; i++)                                                                             \
      pixels[i] = pool_pixel(input, place(from, unit, 0, 0), from.pitch, table, y, 4 * x + i, *bias, averages); \
    put(to_real4(vload4(0, pixels)), unit, y, x, DESTINATION);                                              \
  }
POOL(max_pool, false)
POOL(average_pool, true)

// The sum of a plane, times the one bias.
__kernel void mean(ARGUMENTS(Planes, float)) {
  FIND_TILE(1, 1);
  float4 sum = 0;
  for (int row = y; row < table[0]; row++)
    for (int vector = x; 4 * vector < table[1]; vector++)
      sum += convert_float4(load4(input, place(from, unit, row, vector)));
  const float total = dot(sum, (float4)1) * *bias;
  output[unit] = bound(total, ranges.s2, ranges.s3);
}

// A work-group shares a row, and sums in fp32 at any precision.
void put_row(float4 sum, __local float *parts, __global float *output, Flat bias, float4 ranges) {
  const int row = get_group_id(0), item = get_local_id(0);
  parts[item] = dot(sum, (float4)1);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item) return;
  float total = bias[row];
  for (int i = 0; i < (int)get_local_size(0); i++) total += parts[i];
  output[row] = bound(total, ranges.s2, ranges.s3);
}

__kernel void fully_connected(ARGUMENTS(Flat, float)) {
  __local float parts[64];
  const int steps = (from.channels + 3) / 4;
  float4 sum = 0;
  for (int step = get_local_id(0); step < steps; step += get_local_size(0))
    sum += convert_float4(load4(weights, get_group_id(0) * steps + step)) * vload4(step, input);
  put_row(sum, parts, output, bias, ranges);
}

// The table has each row's first step and one more, and then the four columns of each step.
__kernel void sparse_connected(ARGUMENTS(Flat, float)) {
  __local float parts[64];
  const int row = get_group_id(0);
  float4 sum = 0;
  for (int step = table[row] + get_local_id(0); step < table[row + 1]; step += get_local_size(0)) {
    const int4 at = vload4(step, table + to.channels + 1);
    sum += convert_float4(load4(weights, step)) * (float4)(input[at.s0], input[at.s1], input[at.s2], input[at.s3]);
  }
  put_row(sum, parts, output, bias, ranges);
}

__kernel void to_planes(ARGUMENTS(Flat, stored)) {
  FIND_TILE(1, 1);
  const int4 at = (y * size.width + min(4 * x + (int4)(0, 1, 2, 3), size.width - 1)) * to.channels + unit;
  put(to_real4((float4)(input[at.s0], input[at.s1], input[at.s2], input[at.s3])), unit, y, x, DESTINATION);
}

__kernel void to_flat(ARGUMENTS(Planes, float)) {
  FIND_TILE(1, 1);
  for (int column = 4 * x; column < min(4 * x + 4, size.width); column++)
    output[(y * size.width + column) * to.channels + unit] = load1(input, 4 * place(from, unit, y, 0) + column);
}
