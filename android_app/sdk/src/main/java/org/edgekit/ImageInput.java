package org.edgekit;

import java.util.Arrays;

/** Turns a photo into a model's input, just as {@code edgekit run} does. */
public final class ImageInput {
  /** How a photo is brought to the input's size. */
  public enum Resize {
    /** Scaled to cover the input, and cropped at its centre. */
    CROP,
    /** Scaled to the input's size, whatever its shape. */
    STRETCH,
    /** Scaled to fit at the top left, and padded with grey. */
    LETTERBOX
  }

  /** A photo, which is read a row at a time so that a large one needs no copy. */
  public interface Rows {
    /** Fills in the row's ARGB pixels, as {@code Bitmap.getPixels} does. */
    void read(int y, int[] pixels);
  }

  private static final int LETTERBOX_GREY = 0x727272;

  private final int width;
  private final int height;
  private final Resize resize;
  private final double[] mean;
  private final double[] std;
  private final boolean isBgr;

  /** {@code mean} and {@code std} are for pixels from 0 to 1, in RGB order or for grey alone. */
  public ImageInput(
      int width, int height, Resize resize, double[] mean, double[] std, boolean isBgr) {
    this.width = width;
    this.height = height;
    this.resize = resize;
    this.mean = mean.clone();
    this.std = std.clone();
    this.isBgr = isBgr;
  }

  /** Returns the values row by row, with the channels of each pixel together. */
  public float[] prepare(int photoWidth, int photoHeight, Rows rows) {
    Frame frame = new Frame(photoWidth, photoHeight);
    Resampler across = new Resampler(photoWidth, frame.left, frame.right, frame.columns);
    int[] row = new int[photoWidth];
    int[] narrowed = new int[photoHeight * frame.columns];
    for (int y = 0; y < photoHeight; y++) {
      rows.read(y, row);
      putOnWhite(row);
      for (int x = 0; x < frame.columns; x++) {
        narrowed[y * frame.columns + x] = across.pixel(x, row, 0, 1);
      }
    }
    Resampler down = new Resampler(photoHeight, frame.top, frame.bottom, frame.rows);
    int[] fitted = new int[height * width];
    Arrays.fill(fitted, LETTERBOX_GREY);
    for (int y = 0; y < frame.rows; y++) {
      for (int x = 0; x < frame.columns; x++) {
        fitted[y * width + x] = down.pixel(y, narrowed, x, frame.columns);
      }
    }
    return normalise(fitted);
  }

  /** Where a point of the input, such as the corner of a box, lies in the photo: its x and y. */
  public float[] toPhoto(int photoWidth, int photoHeight, float x, float y) {
    Frame frame = new Frame(photoWidth, photoHeight);
    return new float[] {
      frame.left + x * (frame.right - frame.left) / frame.columns,
      frame.top + y * (frame.bottom - frame.top) / frame.rows
    };
  }

  private static void putOnWhite(int[] pixels) {
    for (int i = 0; i < pixels.length; i++) {
      int alpha = pixels[i] >>> 24;
      for (int shift = 0; alpha < 255 && shift <= 16; shift += 8) {
        int value = pixels[i] >> shift & 255;
        pixels[i] += ((255 - value) * (255 - alpha) + 127) / 255 << shift;
      }
    }
  }

  private float[] normalise(int[] pixels) {
    int channels = mean.length;
    float[] values = new float[pixels.length * channels];
    for (int i = 0; i < pixels.length; i++) {
      for (int channel = 0; channel < channels; channel++) {
        int value = channels == 1 ? grey(pixels[i]) : pixels[i] >> 16 - 8 * channel & 255;
        values[i * channels + (isBgr ? channels - 1 - channel : channel)] =
            (float) ((value / 255f - mean[channel]) / std[channel]);
      }
    }
    return values;
  }

  // The luma of ITU-R BT.601, in 16 bits of fraction so that it rounds as Pillow's does.
  private static int grey(int rgb) {
    return 19595 * (rgb >> 16 & 255) + 38470 * (rgb >> 8 & 255) + 7471 * (rgb & 255) + (1 << 15) >> 16;
  }

  /** The part of a photo that the model sees, and how much of the input it fills. */
  private final class Frame {
    final float left;
    final float top;
    final float right;
    final float bottom;
    final int columns;
    final int rows;

    Frame(int photoWidth, int photoHeight) {
      double across = (double) width / photoWidth;
      double down = (double) height / photoHeight;
      double cover = Math.max(across, down);
      double fit = Math.min(across, down);
      double marginX = resize == Resize.CROP ? Math.max(0, photoWidth - width / cover) / 2 : 0;
      double marginY = resize == Resize.CROP ? Math.max(0, photoHeight - height / cover) / 2 : 0;
      left = (float) marginX;
      top = (float) marginY;
      right = (float) (photoWidth - marginX);
      bottom = (float) (photoHeight - marginY);
      columns = resize == Resize.LETTERBOX ? (int) Math.max(1, Math.rint(photoWidth * fit)) : width;
      rows = resize == Resize.LETTERBOX ? (int) Math.max(1, Math.rint(photoHeight * fit)) : height;
    }
  }
}
