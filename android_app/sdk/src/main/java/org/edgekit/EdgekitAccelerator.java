package org.edgekit;

import java.util.Collections;
import java.util.Map;

/**
 * edgekit's sparse kernels, for LiteRT 2's {@code CompiledModel}. Give {@link #getHandle} to an
 * environment, compile a model for the CPU in it, and call {@link #checkUsed}. The accelerator may
 * then be closed, and the model goes on working.
 */
public final class EdgekitAccelerator implements AutoCloseable {
  private static final UnsatisfiedLinkError LOAD_ERROR = load();

  private long handle;

  /** Uses as many threads as the model's {@code CpuOptions} name. */
  public EdgekitAccelerator() {
    this(Collections.<String, String>emptyMap());
  }

  /** Takes the delegate's options, such as "threads", "precision" and "tuning". */
  public EdgekitAccelerator(Map<String, String> options) {
    if (LOAD_ERROR != null) {
      throw new UnsupportedOperationException("edgekit's library did not load", LOAD_ERROR);
    }
    handle = create(OptionLines.of(options));
  }

  /** False in a 32-bit process, where the same model file runs on LiteRT alone. */
  public static boolean isSupported() {
    return LOAD_ERROR == null;
  }

  /** The value for {@code Environment.Option.SystemGpuAcceleratorHandle}, from LiteRT 2.3 on. */
  public String getHandle() {
    // Android tags the top byte of a pointer, so this is often negative, which LiteRT expects.
    return Long.toString(openHandle());
  }

  /**
   * With the edgekit-app-wide AAR: environments that were given no handle take these options, until
   * this is closed.
   */
  public synchronized void makeDefault() {
    setDefault(openHandle());
  }

  /** Throws unless LiteRT has compiled a model with it. LiteRT itself falls back in silence. */
  public synchronized void checkUsed() {
    String problem = problem(openHandle());
    if (problem != null) {
      throw new IllegalStateException(problem);
    }
  }

  @Override
  public synchronized void close() {
    destroy(handle);
    handle = 0;
  }

  private synchronized long openHandle() {
    if (handle == 0) {
      throw new IllegalStateException("the accelerator is closed");
    }
    return handle;
  }

  private static UnsatisfiedLinkError load() {
    try {
      System.loadLibrary("edgekit_jni");
      return null;
    } catch (UnsatisfiedLinkError error) {
      return error;
    }
  }

  private static native long create(String lines);

  private static native void setDefault(long handle);

  private static native String problem(long handle);

  private static native void destroy(long handle);
}
