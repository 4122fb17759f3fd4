#include "mine/roles.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <string>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kRememberedNames = 2000;

// A name is matched as "^_its_words_$", so a pattern can ask for a part of a word, a whole word, or either end.
// The first rule with a matching pattern wins.
template <class Result>
struct Rule {
  Result result;
  std::string_view patterns;
};

constexpr auto kRules = std::to_array<Rule<Role>>({
    {Role::Flag,
     "^_use_ ^_is_ ^_has_ ^_with_ ^_do_ ^_return_ ^_no_ ^_add_ ^_apply_ ^_enable _bias_$ _affine_$ "
     "^_inplace_ ^_pretrained_ ^_pretrain_$ ^_verbose_ ^_causal_ ^_bidirectional_ _first_$ _last_$ ^_training_ "
     "^_normalize_ ^_cuda_$ ^_sparse_$ ^_freeze_$"},
    {Role::Batch, "_batch_size_$ _batchsize_$ ^_batch_$ ^_bs_$ ^_bsz_$"},
    {Role::Device, "_device_$ _dtype_$"},
    {Role::Logger, "_logger_$"},
    {Role::Config,
     "_config_$ _configs_$ _cfg_$ _conf_$ ^_args_$ ^_opt_$ ^_opts_$ ^_options_$ _params_$ ^_hparams_ ^_hp_$ ^_hps_$"},
    {Role::Probability, "dropout _drop_ _pdrop_ _dropprob_ _dpr_ _prob_ _probability_ ^_p_$ _momentum_ _smoothing_"},
    {Role::Epsilon, "_eps_ _epsilon_"},
    {Role::Index, "_idx_$ _index_$ _id_$ _ind_$ _axis_$ _tag_$ _token_$"},
    {Role::Choice,
     "_path_$ _dir_$ _file_$ _type_$ _mode_$ _name_$ _method_$ _reduction_type_ _variant_$ _arch_$ _style_$ _fmt_$"},
    {Role::Activation, "_act_$ _act_layer_ _act_fn_ _activation_ _nonlinearity_ _activ_$ _gate_layer_"},
    {Role::Normalisation, "_norm_$ _norm_layer_ _norm_fn_ _normalization_ _norm_cls_"},
    {Role::HeadWidth,
     "_dim_head_ _head_dim _d_head_ _head_size_ _head_width_ _head_channels_ ^_d_k_$ ^_d_v_$ ^_dk_$ ^_dv_$ "
     "_dim_key_ _dim_value_ _key_dim_ _value_dim_"},
    {Role::Width, "_embedding_len _embed_len _emb_len"},
    {Role::Heads, "_heads_ _nhead _n_head_ _num_head_ ^_head_num_ ^_head_count_"},
    {Role::Frames, "_frames_ _frame_ _temporal_"},
    {Role::Count, "_top_k_ _topk_ _num_kernels_ _num_freq _num_anchors_"},
    {Role::Kernel, "_kernel _ksize_ ^_ks_$ ^_k_$ _k_size_ _filter_size _pool_size_"},
    {Role::Stride, "_stride _dilation ^_s_$"},
    {Role::Padding, "_padding _pad_ _shift_"},
    {Role::Groups, "_groups_ _group_$ _cardinality_"},
    {Role::Window, "_window_ _win_size_ _ws_ _partition_size_ _grid_size_"},
    {Role::Length,
     "_num_patches_ _n_patches_ _len_ _length_ _seqlen_ _maxlen_ _block_size_ _position_ _positions_ _n_ctx_"},
    {Role::Patch, "_patch_size _patch_$ _patch_height_ _patch_width_"},
    {Role::ImageShape, "_img_shape_ _image_shape_ _input_shape_ _in_shape_ _x_shape_ _obs_shape_ _observation_shape_"},
    {Role::ImageSide,
     "_img_size_ _image_size_ _im_size_ _imsize_ _resolution_ _fmap_size_ _feat_size_ _img_res_ _height_$ "
     "_img_width_ _image_width_ _spatial_size_ _crop_size_ _img_dim_ _input_res_ _output_res_"},
    {Role::Factor, "_mult_ _multiplier_ _ratio _factor _expansion_ _expand_ _reduction_ _upscale_ _rate_$"},
    {Role::Classes,
     "_classes_ _class_$ _nclass _vocab _ntoken _num_tokens_ _n_tokens_ _labels_ _num_embeddings_ _num_actions_"},
    {Role::ImageChannels, "^_in_chans_$ _img_channels_ _image_channels_ ^_nc_$ _input_nc_ _output_nc_ _colors_"},
    {Role::HiddenWidth,
     "_mlp_dim_ _hidden_dim _hidden_features_ _d_ff_ _d_inner_ _d_hid_ _ffn_ _feedforward_ _intermediate_ _ff_dim_"},
    {Role::Width,
     "dim_$ dims_$ ^_dim_ ^_d_ _channel _chan _chs_ _ch_ _feat _nfeat planes_ _filters_ _hidden_$ _hid_ _nhid _units_ "
     "_embd_ _embed_$ _emb_$ _size_$ _sizes_$ _width _nf_ _ngf_ _ndf_ _nz_ _inp_ _oup_ _inputs_$ _outputs_$ _in_$ "
     "_out_$ _ninp_ _nin_ _nout_ _cin_ _cout_ ^_c_ _c_$ _normalized_shape_ _growth_"},
    {Role::Depth,
     "_depth _layers_ _nlayer _n_layer_ _num_layer_ _layer_num_ _blocks_ _nblocks_ _n_blk_ _num_block_ _n_block_ "
     "_repeats_ _n_residual_ _block_config_"},
    {Role::Scale,
     "_scale_ _alpha_ _beta_ _gamma_ _temperature_ _temp_ _tau_ _slope_ _margin_ _std_ _sigma_ _theta_ _weight_$ "
     "_value_$ _values_$ _lambda_ _threshold_ _decay_ _gain_"},
    {Role::Count, "^_num_ ^_n_ _num_$ _count_$ ^_nb_ _stages_ _levels_ _ndim_ _rank_"},
    {Role::Module,
     "_fn_$ _fns_$ _func_$ _module _layer_$ _block_$ _net_$ _model_$ _network_$ _encoder_$ _decoder_$ _backbone_$ "
     "_transformer_$ _branch _sublayer_"},
});

constexpr auto kInputRules = std::to_array<Rule<InputRole>>({
    {InputRole::Flag, "^_return_ ^_use_ ^_is_ ^_need_ ^_output_attentions_ ^_training_ ^_train_$ ^_reverse_$"},
    {InputRole::Scalar, "^_alpha_$ ^_temp_$ ^_temperature_$ ^_tau_$ ^_lam_$ ^_lambda_ ^_eps_$ _ratio_$ _factor_$"},
    {InputRole::Count, "^_num_ ^_n_ _num_$ ^_epoch_$ ^_step_$ ^_steps_$ ^_iteration_$ _batch_size_$"},
    {InputRole::State, "^_hidden_$ ^_hx_$ ^_hc_$ ^_hidden_state_$"},
    {InputRole::Mask, "_mask"},
    {InputRole::Lengths, "_lengths_ _lens_ _len_$ _length_$"},
    {InputRole::Edges, "_edge_index_ ^_edges_$"},
    {InputRole::Adjacency, "_adj"},
    {InputRole::Sides, "_size_$ _shape_$ _dims_$ _hw_$ _resolution_$"},
    {InputRole::Side, "_height_$ _width_$"},
    {InputRole::Labels, "_label _target _class ^_y_true_$ ^_gt_$"},
    {InputRole::Tokens, "_ids_$ _idx_$ _indices_$ _index_$ _words_$ _text_$"},
    {InputRole::Time, "^_t_$ _time_$ _times_$ _timestep"},
    {InputRole::Video, "_video _clip_$ _volume_"},
    {InputRole::Image, "_img _image _fmap_ _pixel_values_ ^_im_$"},
    {InputRole::Vector, "^_z_ ^_zn_ ^_zc_ _noise_ _latent_$ _code_$ _state_$ _obs_$ _action _cond_$"},
    {InputRole::Several, "^_xs_$ _list_$ _feats_$"},
});

std::string as_words(std::string_view name) {
  std::string words = "^_";
  unsigned char previous = '_';
  for (const unsigned char letter : name) {
    const bool starts_word = (std::isupper(letter) != 0 && std::islower(previous) != 0) ||
                             (std::isdigit(letter) != 0 && std::isalpha(previous) != 0);
    if (starts_word) words += '_';
    // Digits, as in `dim1` and `dim2`, say nothing about the role.
    if (std::isdigit(letter) == 0) words += static_cast<char>(std::tolower(letter));
    previous = letter;
  }
  return replace_all(replace_all(words + "_$", "__", "_"), "__", "_");
}

template <class Result, std::size_t N>
Result match(const std::array<Rule<Result>, N>& rules, std::string_view name) {
  // A search asks about the same few names for every plan that it proposes.
  thread_local std::map<std::string, Result, std::less<>> known;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  if (known.size() == kRememberedNames) known.clear();
  const std::string words = as_words(name);
  const auto is_in_name = [&](std::string_view pattern) { return contains(words, pattern); };
  const auto rule = std::ranges::find_if(
      rules, [&](const Rule<Result>& one) { return std::ranges::any_of(split(one.patterns, ' '), is_in_name); });
  return known[std::string(name)] = rule == rules.end() ? Result() : rule->result;
}

}  // namespace

std::string last_name(std::string_view expression) {
  expression = expression.substr(0, expression.find_last_not_of("]'\"") + 1);
  return std::string(expression.substr(expression.find_last_of(".['\"") + 1));
}

std::string first_name(std::string_view expression) {
  return std::string(expression.substr(0, expression.find_first_of(".[")));
}

Role role_of(std::string_view parameter_name) {
  // As yacs and EasyDict configurations are called in the file that fills them.
  if (parameter_name == "_C" || parameter_name == "__C") return Role::Config;
  return match(kRules, last_name(parameter_name));
}

InputRole input_role_of(std::string_view parameter_name) {
  if (parameter_name == "H" || parameter_name == "W") return InputRole::Side;
  return match(kInputRules, parameter_name);
}

}  // namespace kettlecorn::mine
