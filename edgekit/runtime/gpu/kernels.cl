// The bodies of the kernels that are the same for every model, and parts of the others. schedule.h has the words.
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

// The lanes of `from`, `beside` and `to`: where the input, the operand and the result lie.
#define origin s0
#define pitch s1
#define plane s2
#define channels s3
// Those of `size`: the result's, and its tiles'.
#define height s0
#define width s1
#define across s2
#define tiles s3

// Every kernel takes the same, so that one function can launch any. `numbers` has the a and b of each step.
#define ARGUMENTS(Input, Result)                                                                                   \
  Input input, Planes operand, __global Result *restrict output, Planes weights, Flat bias,                        \
      __global const int *restrict table, int4 from, int4 beside, int4 to, int4 size, float16 numbers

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

// Before each kernel, source.c defines `finish`, which does its steps in fp32, and makes one of these `operand_at`.
#define no_operand(channel, row) (float4)0
#define pixel_operand(channel, row) \
  (beside.channels ? convert_float4(load4(operand, place(beside, channel, row, x))) : (float4)0)
#define channel_operand(channel, row) (float4)flat_operand((channel) * beside.plane)
#define flat_operand(i) (((__global const float *)operand)[i])
#define finished(sum, channel, row) finish(convert_float4(sum), operand_at(channel, row), numbers)
#define finished_one(value) finish((float4)(value), (float4)0, numbers).s0
// For the functions' references.
#define __builtin_sqrt sqrt

// Lanes beyond the image's edge belong to the frame's zeros.
real4 within(float4 values, int left) {
  return to_real4((float4)(values.s0, left > 1 ? values.s1 : 0, left > 2 ? values.s2 : 0, left > 3 ? values.s3 : 0));
}

#define put(sum, channel, row)                          \
  if ((row) < size.height && (channel) < to.channels) \
  store4(output, place(to, channel, row, x), within(finished(sum, channel, row), size.width - 4 * x))

#define put_pooled(upper, lower, channel, row)                                                        \
  if ((row) / 2 < size.height && (channel) < to.channels) {                                           \
    const float4 larger = fmax(finished(upper, channel, row), finished(lower, channel, (row) + 1));   \
    store2(output, 2 * place(to, channel, (row) / 2, 0) + x,                                          \
           within(fmax(larger.s0202, larger.s1313), size.width - 2 * x).lo);                          \
  }

#define four(load, memory, at) (float4)(load(memory, (at).s0), load(memory, (at).s1), load(memory, (at).s2), load(memory, (at).s3))
#define load_flat(memory, i) ((memory)[i])

// The table has an offset in the input, in single values, for each channel, then each row and then each column.
// A negative one stands for padding, which is the one bias.
#define COPY_PLANES                                                                                 \
  FIND_TILE(1, 1);                                                                                  \
  const int source = table[unit];                                                                   \
  put(source < 0 ? (float4)*bias : convert_float4(load4(input, source / 4 + place(from, 0, y, x))), unit, y)

#define GATHER                                                                                      \
  FIND_TILE(1, 1);                                                                                  \
  const int channel = table[unit], row = table[to.channels + y];                                    \
  const int4 columns = vload4(x, table + to.channels + size.height);                                \
  const int4 is_padding = (channel | row | columns) < 0;                                            \
  const int4 at = 4 * from.origin + select(channel + row + columns, (int4)0, is_padding);           \
  put(select(four(load1, input, at), (float4)*bias, is_padding), unit, y)

// For each row and then each column, the table has the two that it lies between, and the bias the second's share.
float4 blend_row(Planes input, int start, int8 columns, float4 shares) {
  const int4 first = 4 * start + columns.even, second = 4 * start + columns.odd;
  return mix(four(load1, input, first), four(load1, input, second), shares);
}

#define BILINEAR                                                                                    \
  FIND_TILE(1, 1);                                                                                  \
  const int8 columns = vload8(x, table + 2 * size.height);                                          \
  const float4 shares = vload4(x, bias + size.height);                                              \
  put(mix(blend_row(input, place(from, unit, table[2 * y], 0), columns, shares),                    \
          blend_row(input, place(from, unit, table[2 * y + 1], 0), columns, shares), bias[y]),      \
      unit, y)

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

#define POOL(averages)                                                                                        \
  FIND_TILE(1, 1);                                                                                            \
  float pixels[4];                                                                                            \
  for (int i = 0; i < 4; i++)                                                                                 \
    pixels[i] = pool_pixel(input, place(from, unit, 0, 0), from.pitch, table, y, 4 * x + i, *bias, averages); \
  put(vload4(0, pixels), unit, y)

// The sum of a plane, times the one bias.
#define MEAN                                                               \
  FIND_TILE(1, 1);                                                         \
  float4 sum = 0;                                                          \
  for (int row = y; row < table[0]; row++)                                 \
    for (int vector = x; 4 * vector < table[1]; vector++)                  \
      sum += convert_float4(load4(input, place(from, unit, row, vector))); \
  output[unit] = finished_one(dot(sum, (float4)1) * *bias)

// A unit is a row. Its values are scaled by the one bias.
#define SOFTMAX                                                                                  \
  FIND_TILE(1, 1);                                                                               \
  const int first = (unit + x + y) * from.channels, end = first + from.channels;                 \
  float largest = -INFINITY, sum = 0;                                                            \
  for (int i = first; i < end; i++) largest = fmax(largest, input[i]);                           \
  for (int i = first; i < end; i++) sum += output[i] = exp((input[i] - largest) * *bias);        \
  for (int i = first; i < end; i++) output[i] = finished_one(output[i] / sum)

// A work-group shares a row, and sums in fp32 at any precision.
#define PUT_ROW(sum)                                                     \
  __local float parts[64];                                               \
  parts[get_local_id(0)] = dot(sum, (float4)1);                          \
  barrier(CLK_LOCAL_MEM_FENCE);                                          \
  if (get_local_id(0)) return;                                           \
  float total = bias[row];                                               \
  for (int i = 0; i < (int)get_local_size(0); i++) total += parts[i];    \
  output[row] = finished_one(total)

#define MATRIX                                                                           \
  const int row = get_group_id(0), steps = (from.channels + 3) / 4;                      \
  float4 sum = 0;                                                                        \
  for (int step = get_local_id(0); step < steps; step += get_local_size(0))              \
    sum += convert_float4(load4(weights, row * steps + step)) * vload4(step, input);     \
  PUT_ROW(sum)

// The table has each row's first step and one more, and then the four columns of each step.
#define SPARSE_MATRIX                                                                              \
  const int row = get_group_id(0);                                                                 \
  float4 sum = 0;                                                                                  \
  for (int step = table[row] + get_local_id(0); step < table[row + 1]; step += get_local_size(0)) { \
    const int4 at = vload4(step, table + to.channels + 1);                                         \
    sum += convert_float4(load4(weights, step)) * four(load_flat, input, at);                      \
  }                                                                                                \
  PUT_ROW(sum)

// Lanes beyond the end repeat the last.
#define COLUMNS min(4 * x + (int4)(0, 1, 2, 3), size.width - 1)
#define scatter(at, values) \
  output[(at).s0] = (values).s0, output[(at).s1] = (values).s1, output[(at).s2] = (values).s2, output[(at).s3] = (values).s3

// The table has the number of axes, and where the box starts in the input and in the output. For each axis from the
// innermost, it then has the length, and the strides of the input, the operand and the output.
#define COPY_BOX                                                                                        \
  FIND_TILE(1, 1);                                                                                      \
  int4 rest = COLUMNS + y, read = table[1], other = 0, written = table[2];                              \
  for (int axis = 0; axis < table[0]; axis++) {                                                         \
    const int4 fields = vload4(axis, table + 3), index = rest % fields.s0;                              \
    rest /= fields.s0, read += index * fields.s1, other += index * fields.s2, written += index * fields.s3; \
  }                                                                                                     \
  const float4 second = beside.channels ? four(load_flat, (__global const float *)operand, other) : (float4)0; \
  const float4 values = finish(four(load_flat, input, read), second, numbers);                          \
  scatter(written, values)

#define TO_PLANES                                                  \
  FIND_TILE(1, 1);                                                 \
  const int4 at = (y * size.width + COLUMNS) * to.channels + unit; \
  put(four(load_flat, input, at), unit, y)

// The table has the output's stride for each of the input's axes.
#define TO_FLAT                                                                                 \
  FIND_TILE(1, 1);                                                                              \
  for (int column = 4 * x; column < min(4 * x + 4, size.width); column++)                       \
    output[y * table[1] + column * table[2] + unit * table[3]] =                                \
        finished_one(load1(input, 4 * place(from, unit, y, 0) + column))
