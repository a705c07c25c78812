/* Uses the descriptors as the source of a version 1 plug-in may. Valid C11 and C++17. The exit
 * status is the number of the first failed check. */
#include <convbench.h>

int main(void)
{
    static const float weight_scale = 4;
    static struct cb_op op;
    const struct cb_shape input = {1, 2, 3, 4};
    const struct cb_quantisation quantisation = {0.5f, 2, 10, 20, 30, &weight_scale};
    op.input = input;
    op.quantisation = quantisation;
    op.output.c = 7;
    op.conv.groups = 1;

    struct cb_tensor tensor = cb_get_input_tensor(&op, 0);
    if (tensor.shape.w != 3 || tensor.scale != 0.5f || tensor.zero != 10)
        return 1;
    tensor = cb_get_output_tensor(&op);
    if (tensor.shape.c != 7 || tensor.scale != 2 || tensor.zero != 30)
        return 2;
    if (op.quantisation.weight_zero != 20 || op.quantisation.weight_scales != &weight_scale)
        return 3;

    const struct cb_op *const ops[] = {&op, &op, &op};
    struct cb_graph graph = {sizeof graph, CB_F32, CB_NHWC, 3, ops};
    graph.op_count--;
    if (cb_get_output_count(&graph) != 1 || cb_get_output_op_index(&graph, 0) != 1)
        return 4;

    char first, second;
    struct cb_buffers buffers = {sizeof buffers, {&input}, &first};
    struct cb_buffers copy = buffers;
    copy.output = &second;
    return buffers.outputs[0] == &first && copy.outputs[0] == &second ? 0 : 5;
}
