package org.edgekit;

import java.util.Map;

/** The delegate's options as the JNI library takes them: each key and then its value on a line. */
final class OptionLines {
  private static final int MOST_OPTIONS = 16;

  private OptionLines() {}

  static String of(Map<String, String> options) {
    if (options.size() > MOST_OPTIONS) {
      throw new IllegalArgumentException("there are more options than the delegate has");
    }
    StringBuilder lines = new StringBuilder();
    for (Map.Entry<String, String> option : options.entrySet()) {
      if ((option.getKey() + option.getValue()).contains("\n")) {
        throw new IllegalArgumentException("the option " + option.getKey() + " has a line break");
      }
      lines.append(option.getKey()).append('\n').append(option.getValue()).append('\n');
    }
    return lines.toString();
  }
}
