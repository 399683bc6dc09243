//! `prost` as the generated code sees it: the same, except that lists of floats are copied whole.
//! Taking them one at a time costs more than a large batch takes to compute.

pub use prost::*;

pub mod encoding {
    pub use prost::encoding::*;

    macro_rules! copied_whole {
        ($module:ident, $number:ty) => {
            // The wire is little-endian.
            #[cfg(target_endian = "little")]
            pub mod $module {
                use prost::DecodeError;
                use prost::bytes::{Buf, BufMut};
                pub use prost::encoding::$module::*;
                use prost::encoding::{
                    DecodeContext, WireType, decode_varint, encode_key, encode_varint,
                };

                pub fn encode_packed(tag: u32, values: &[$number], buf: &mut impl BufMut) {
                    if !values.is_empty() {
                        encode_key(tag, WireType::LengthDelimited, buf);
                        encode_varint(size_of_val(values) as u64, buf);
                        buf.put_slice(bytemuck::cast_slice(values));
                    }
                }

                pub fn merge_repeated(
                    wire_type: WireType,
                    values: &mut Vec<$number>,
                    buf: &mut impl Buf,
                    context: DecodeContext,
                ) -> Result<(), DecodeError> {
                    let mut ahead = buf.chunk();
                    if wire_type == WireType::LengthDelimited
                        && let Ok(length) = decode_varint(&mut ahead)
                        && let Some(list) =
                            usize::try_from(length).ok().and_then(|n| ahead.get(..n))
                        && let (numbers, []) = list.as_chunks()
                    {
                        values.extend(numbers.iter().map(|bytes| <$number>::from_le_bytes(*bytes)));
                        buf.advance(buf.chunk().len() - ahead.len() + list.len());
                        return Ok(());
                    }
                    prost::encoding::$module::merge_repeated(wire_type, values, buf, context)
                }
            }
        };
    }

    copied_whole!(float, f32);
    copied_whole!(double, f64);
}
