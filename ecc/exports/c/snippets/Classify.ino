// Written by ecc. It runs the model's self-test, and then classifies a row once a second.
#include <$name.h>

$kind input[${macro}_N_FEATURES];

void setup()
{
    Serial.begin(9600);
    while (!Serial) {}
    Serial.println("Model " ${macro}_MODEL_ID);
    Serial.println(${prefix}_self_test() == 0 ? "The self-test passed." : "The self-test FAILED.");
}

void loop()
{
    // Put your readings into `input` here. $name.h says in which order and units.
    unsigned long start = micros();
    int answer = $predict(input);
    unsigned long took = micros() - start;

    Serial.print(answer == ${macro}_REJECT ? "rejected" : ${prefix}_class_names[answer]);
    Serial.print(", in microseconds: ");
    Serial.println(took);
    delay(1000);
}
