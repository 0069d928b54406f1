# The JNI library finds these by name.
-keepclasseswithmembernames class org.edgekit.EdgekitDelegate { native <methods>; }
