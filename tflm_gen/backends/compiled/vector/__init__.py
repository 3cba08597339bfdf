"""int8 lowerings for the ESP32-S3's vector instructions, with scalar kernels as the fallback."""
