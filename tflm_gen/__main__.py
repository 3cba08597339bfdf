from tflm_gen.commands.main import main

main()
