/* How far the top score leads. */
static float margin(const float *scores, int classes)
{
    float top = -INFINITY, second = -INFINITY;
    for (int k = 0; k < classes; k++) {
        float lower = scores[k] < top ? scores[k] : top;
        top = scores[k] > top ? scores[k] : top;
        second = lower > second ? lower : second;
    }
    return top - second;
}
