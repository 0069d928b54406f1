# The JNI library finds these by name.
-keepclasseswithmembernames class org.edgekit.Edgekit* { native <methods>; }
# An app that uses only LiteRT 2's CompiledModel may not have this interface.
-dontwarn org.tensorflow.lite.Delegate
