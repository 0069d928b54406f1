package com.google.ai.edge.litert;

import java.util.Map;

public class Environment implements AutoCloseable {
  public enum Option { SystemGpuAcceleratorHandle }

  long accelerator;

  public static Environment create(Map<Option, String> options) throws LiteRtException {
    Environment environment = new Environment();
    environment.accelerator = Long.parseLong(options.getOrDefault(Option.SystemGpuAcceleratorHandle, "0"));
    return environment;
  }

  public void close() {}
}
