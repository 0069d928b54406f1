<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">

  <application
      android:allowBackup="false"
      android:extractNativeLibs="true"
      android:label="@string/app_name"
      android:theme="@android:style/Theme.DeviceDefault.NoActionBar">

    <!-- From Android 12, an app can load only the vendor libraries that it declares. -->
    <uses-native-library android:name="libOpenCL.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-pixel.so" android:required="false" />
    <uses-native-library android:name="libOpenCL-car.so" android:required="false" />
    <uses-native-library android:name="libGLES_mali.so" android:required="false" />
    <uses-native-library android:name="libPVROCL.so" android:required="false" />

    <activity
        android:name=".MainActivity"
        android:configChanges="orientation|screenSize|screenLayout|keyboardHidden|uiMode"
        android:exported="true">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>

    <!-- adb's shell holds this permission, and other apps cannot ask for it. -->
    <activity
        android:name=".DeployActivity"
        android:configChanges="orientation|screenSize|screenLayout|keyboardHidden|uiMode"
        android:exported="true"
        android:permission="android.permission.DUMP" />
  </application>
</manifest>
