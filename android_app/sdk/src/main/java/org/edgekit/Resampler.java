package org.edgekit;

/**
 * Bicubic resampling along one axis, with the rounding of Pillow, on whose output the model was
 * trained and scored. Android's own scaling skips pixels when it shrinks a photo, and this does not.
 */
final class Resampler {
  private static final int FRACTION_BITS = 22;

  private final int[] firsts;
  private final int[][] weights;

  /** Brings the part from {@code start} to {@code end} of {@code from} pixels to {@code to}. */
  Resampler(int from, float start, float end, int to) {
    firsts = new int[to];
    weights = new int[to][];
    double step = (double) (end - start) / to;
    double width = Math.max(1, step);
    for (int i = 0; i < to; i++) {
      double centre = start + (i + 0.5) * step;
      firsts[i] = Math.max(0, (int) (centre - 2 * width + 0.5));
      double[] exact = new double[Math.min(from, (int) (centre + 2 * width + 0.5)) - firsts[i]];
      double sum = 0;
      for (int tap = 0; tap < exact.length; tap++) {
        exact[tap] = cubic(Math.abs(firsts[i] + tap + 0.5 - centre) / width);
        sum += exact[tap];
      }
      weights[i] = new int[exact.length];
      for (int tap = 0; tap < exact.length; tap++) {
        weights[i][tap] = (int) Math.round(exact[tap] / sum * (1 << FRACTION_BITS));
      }
    }
  }

  /** The RGB of one output pixel, from the pixels at {@code offset} and every {@code stride} on. */
  int pixel(int index, int[] pixels, int offset, int stride) {
    int red = 0;
    int green = 0;
    int blue = 0;
    int place = offset + firsts[index] * stride;
    for (int weight : weights[index]) {
      red += weight * (pixels[place] >> 16 & 255);
      green += weight * (pixels[place] >> 8 & 255);
      blue += weight * (pixels[place] & 255);
      place += stride;
    }
    return toByte(red) << 16 | toByte(green) << 8 | toByte(blue);
  }

  // Keys' kernel, with a = -0.5.
  private static double cubic(double x) {
    return x < 1 ? 1 + x * x * (1.5 * x - 2.5) : x < 2 ? 2 + x * (x * (2.5 - 0.5 * x) - 4) : 0;
  }

  private static int toByte(int sum) {
    return Math.max(0, Math.min(255, (sum + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS));
  }
}
