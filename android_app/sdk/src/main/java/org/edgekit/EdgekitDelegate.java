package org.edgekit;

import java.util.Collections;
import java.util.Map;
import org.tensorflow.lite.Delegate;

/**
 * edgekit's sparse kernels, for {@code Interpreter.Options.addDelegate}. Close it after the
 * interpreter.
 */
public final class EdgekitDelegate implements Delegate {
  static {
    System.loadLibrary("edgekit_jni");
  }

  private long handle;

  /** Uses as many threads as the interpreter. */
  public EdgekitDelegate() {
    this(0);
  }

  /** Uses from 1 to 256 threads, or with 0 as many as the interpreter. */
  public EdgekitDelegate(int threads) {
    this(threadOption(threads));
  }

  /** Takes the delegate's options, such as "threads", "precision" and "tuning". */
  public EdgekitDelegate(Map<String, String> options) {
    handle = create(OptionLines.of(options));
  }

  private static Map<String, String> threadOption(int threads) {
    if (threads < 0 || threads > 256) {
      throw new IllegalArgumentException("threads must be from 0 to 256, not " + threads);
    }
    return threads == 0
        ? Collections.<String, String>emptyMap()
        : Collections.singletonMap("threads", Integer.toString(threads));
  }

  @Override
  public synchronized long getNativeHandle() {
    if (handle == 0) {
      throw new IllegalStateException("the delegate is closed");
    }
    return handle;
  }

  /**
   * With "backend" set to "gpu", once the interpreter is made: why the model runs on the CPU
   * instead, or null if it does not.
   */
  public synchronized String getGpuFallback() {
    return gpuFallback(getNativeHandle());
  }

  @Override
  public synchronized void close() {
    destroy(handle);
    handle = 0;
  }

  private static native long create(String lines);

  private static native String gpuFallback(long handle);

  private static native void destroy(long handle);
}
