package android.graphics;

import java.awt.image.BufferedImage;

public class Bitmap {
  public enum Config { ARGB_8888, HARDWARE }

  private final BufferedImage image;
  private final Config config;

  public Bitmap(BufferedImage image, Config config) {
    this.image = image;
    this.config = config;
  }

  public int getWidth() { return image.getWidth(); }

  public int getHeight() { return image.getHeight(); }

  public Config getConfig() { return config; }

  public Bitmap copy(Config config, boolean isMutable) { return new Bitmap(image, config); }

  public void getPixels(int[] pixels, int offset, int stride, int x, int y, int width, int height) {
    if (config == Config.HARDWARE) throw new IllegalStateException("its pixels are on the GPU");
    image.getRGB(x, y, width, height, pixels, offset, stride);
  }
}
