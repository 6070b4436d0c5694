//! How the core's types are stored. The core knows nothing of it.
//!
//! [`version_1`] lists every stored field with its type, so a change in the core fails to compile here and
//! never changes a file. Mend it by keeping the stored form: a renamed field gets `#[serde(rename = "old")]`,
//! and a new one `#[serde(default)]`, or `#[serde(skip)]` if it need not be stored. An `Option` needs
//! `default` too, since serde's `with` would otherwise refuse a file that lacks it.

mod version_1;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A type with a stored form. A field takes that form by `#[serde(with = "Stored")]`.
pub(crate) trait Stored: Sized {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error>;
    fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error>;
}

/// A value to be written in its stored form.
pub(crate) struct Writing<'a, T>(pub &'a T);

impl<T: Stored> Serialize for Writing<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Stored::serialize(self.0, out)
    }
}

/// A value that was read from its stored form.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Restored<T: Stored>(#[serde(with = "Stored")] pub T);

/// Implements [`Stored`] from an expression that serde can write, and one that converts what serde has read.
macro_rules! stored_as {
    ($([$($generic:tt)*] $type:ty: $value:ident => $written:expr, $read:pat => $form:ty => $restored:expr;)*) => {$(
        impl<$($generic)*> Stored for $type {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                Serialize::serialize(&$written, out)
            }

            fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                <$form as Deserialize>::deserialize(input).map(|$read| $restored)
            }
        }
    )*};
}
use stored_as;

stored_as! {
    [T: Stored] Box<T>: own => Writing(&**own), own => Restored<T> => Box::new(own.0);
    [T: Stored] Option<T>: own => own.as_ref().map(Writing), own => Option<Restored<T>> => own.map(|own| own.0);
    [A: Stored, B: Stored] (A, B):
        own => (Writing(&own.0), Writing(&own.1)), (a, b) => (Restored<A>, Restored<B>) => (a.0, b.0);
}

impl<T: Stored> Stored for Vec<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter().map(Writing))
    }

    fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let items: Vec<Restored<T>> = Deserialize::deserialize(input)?;
        Ok(items.into_iter().map(|item| item.0).collect())
    }
}

/// Types that are stored as serde has them.
macro_rules! stored_plainly {
    ($($type:ty),*) => { stored_as! { $([] $type: own => own, own => $type => own;)* } };
}
stored_plainly!(bool, u8, u32, u64, usize, f64, [f64; 2], [f64; 5], String, std::ops::Range<u64>);

/// Gives each of the core's structs or enums the stored form that is listed, by serde's `remote` derive.
macro_rules! stored {
    ($(struct $type:ident { $($(#[$rule:meta])* $field:ident: $form:ty,)* })*) => {$(
        stored!($type, struct Form { $($(#[$rule])* #[serde(with = "Stored")] $field: $form,)* });
    )*};
    ($(enum $type:ident $variants:tt)*) => {$(
        stored!($type, #[serde(rename_all = "kebab-case")] enum Form $variants);
    )*};
    ($type:ident, $form:item) => {
        const _: () = {
            type Core = $type;

            #[derive(Serialize, Deserialize)]
            #[serde(remote = "Core")]
            $form

            impl Stored for Core {
                fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                    Form::serialize(self, out)
                }

                fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    Form::deserialize(input)
                }
            }
        };
    };
}
use stored;
