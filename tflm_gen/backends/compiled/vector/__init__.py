"""int8 lowerings for the ESP32-S3's vector instructions. Each says whether it took its layer."""
